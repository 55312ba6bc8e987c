package ddl

import (
	"context"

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
