package ddl

import (
	"cmp"
	"context"

	"decant/catalog"
	"decant/internal/access/rights"
	"decant/internal/ddl/statement"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
)

// findInputs finds all that a definition reads, if the caller may read it too.
func (x *Executor) findInputs(ctx context.Context, request statement.Request, s *sql.CreateView, view pinot.TableName) ([]define.Input, error) {
	mentions, err := define.Mentions(s)
	if err != nil {
		return nil, err
	}
	var inputs []define.Input
	for _, mention := range mentions {
		written, err := resolve(mention.Name, cmp.Or(request.Database, view.Database()))
		if err != nil {
			return nil, err
		}
		input, err := x.findInput(ctx, x.Rights.Of(request.Caller), written, view)
		if err != nil {
			return nil, err
		}
		if mention.LookedUp && input.Table == nil {
			return nil, invalid("lookUp reads only dimension tables, and %s is a view; join it", input.Name)
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

func (x *Executor) findInput(ctx context.Context, caller rights.Caller, written, view pinot.TableName) (define.Input, error) {
	read := x.Catalog.Snapshot().Object(written)
	if read != nil {
		return define.Input{Name: read.Name}, caller.MayReadView(ctx, read)
	}
	bare, half := written.SplitType()
	name, err := x.Client.FindTable(ctx, bare)
	if err != nil {
		return define.Input{}, refusal.Unavailable.Errorf("cannot list Pinot's tables: %v", err)
	}
	if err := caller.MayRead(ctx, cmp.Or(name, bare)); err != nil {
		return define.Input{}, err
	}
	switch {
	case catalog.NamesStorage(string(written)):
		return define.Input{}, invalid("%s stores a view; name the view", written)
	case name == "" && bare.Fold() == view.Fold():
		return define.Input{}, invalid("%v", catalog.ErrCycle)
	case name == "":
		return define.Input{}, invalid("table %s does not exist; check its spelling and its database", bare)
	}
	table, err := x.Client.Table(ctx, name)
	if err != nil {
		return define.Input{}, err
	}
	if half != "" && !table.Has(half) {
		return define.Input{}, invalid("table %s has no %s half; leave out the suffix", name, half)
	}
	return define.Input{Name: name, Table: table, Partial: half != "" && table.Hybrid()}, nil
}

// resolve puts a name that a statement spells into a database.
func resolve(name sql.TableName, database string) (pinot.TableName, error) {
	resolved, err := pinot.ResolveName(name, database)
	if err != nil {
		return "", invalid("%v", err)
	}
	return resolved, nil
}

// findToSee gives the plain or materialized view that a statement names, if the caller may see it.
func (x *Executor) findToSee(ctx context.Context, request statement.Request, name sql.TableName, plain bool) (*catalog.Entry, error) {
	resolved, err := resolve(name, request.Database)
	if err != nil {
		return nil, err
	}
	return x.Rights.Of(request.Caller).FindKind(ctx, resolved, plain)
}

// findToUpdate gives the materialized view that a statement names, if the caller may update it.
func (x *Executor) findToUpdate(ctx context.Context, request statement.Request, name sql.TableName) (*catalog.Entry, error) {
	view, err := x.findToSee(ctx, request, name, false)
	if err != nil {
		return nil, err
	}
	return view, x.Rights.Of(request.Caller).MayChange(ctx, pinot.MayUpdate, view.Name)
}
