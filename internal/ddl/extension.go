package ddl

import (
	"context"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// Extension runs the statements of a package that stands above this one.
type Extension interface {
	// Run gives a nil Result and no error for a statement that is not its own. It
	// must refuse to change anything if the request is ReadOnly.
	Run(ctx context.Context, request Request, statement sql.Statement) (*Result, error)
}

func (x *Executor) runExtension(ctx context.Context, request Request, statement sql.Statement) (*Result, error) {
	for _, extension := range x.Extensions {
		if result, err := extension.Run(ctx, request, statement); result != nil || err != nil {
			return result, err
		}
	}
	return nil, nil
}

// Readable finds a view whose rows the caller may read, and over whose name they have a right.
func (x *Executor) Readable(ctx context.Context, request Request, name sql.TableName, right pinot.Right) (*catalog.Entry, error) {
	view, err := x.find(ctx, request, name, right)
	if err != nil {
		return nil, err
	}
	return view, x.forEachBase(ctx, request.Caller, view, x.provenToRead)
}

// provenToRead is mayRead with no benefit of the doubt, for a right that outlasts the statement.
func (x *Executor) provenToRead(ctx context.Context, caller pinot.Identity, table pinot.TableName) error {
	err := x.Access.Check(ctx, caller, table)
	if refusal := readVerdict(err); err == nil || refusal != nil {
		return refusal
	}
	return invalid("the right to read all of table %s cannot be proven until it serves a segment: %v", table, err)
}

// Permit refuses a caller who may not see a view, or lacks a right over its name.
func (x *Executor) Permit(ctx context.Context, caller pinot.Identity, view pinot.TableName, right pinot.Right) error {
	if _, err := x.Find(ctx, caller, view); err != nil {
		return err
	}
	return x.may(ctx, caller, right, view)
}
