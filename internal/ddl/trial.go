package ddl

import (
	"context"
	"net/http"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// Try compiles a definition and has Pinot run its queries, as CREATE would, with no catalog.
func Try(ctx context.Context, client *pinot.Client, s *sql.CreateView, target Target) (*catalog.View, error) {
	prober := &prober{client: client, table: target.Base.Name}
	target.TypesOf = func(keys []sql.Expr) ([]pinot.DataType, error) { return prober.types(ctx, keys) }
	view, _, err := Compile(s, target)
	if err != nil {
		return nil, err
	}
	return view, prober.validate(ctx, view)
}

// Sight gives the check of whether a caller may see what is known about a table.
func (x *Executor) Sight(ctx context.Context, caller pinot.Identity) func(pinot.TableName) (bool, error) {
	return func(table pinot.TableName) (bool, error) {
		err := x.maySee(ctx, caller, table)
		if err != nil && StatusOf(err) == http.StatusForbidden {
			return false, nil
		}
		return err == nil, err
	}
}
