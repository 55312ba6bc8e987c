package ddl

import (
	"context"

	"decant/internal/ddl/statement"
	"decant/internal/sql"
)

// Extension runs the statements of a package that stands above this one.
type Extension interface {
	// Run gives a nil Result and no error for a statement that is not its own. It
	// must refuse to change anything if the request is ReadOnly.
	Run(ctx context.Context, request statement.Request, parsed sql.Statement) (*statement.Result, error)
}

func (x *Executor) runExtension(ctx context.Context, request statement.Request, parsed sql.Statement) (*statement.Result, error) {
	for _, extension := range x.Extensions {
		result, err := extension.Run(ctx, request, parsed)
		if result != nil || err != nil {
			return result, err
		}
	}
	return nil, nil
}
