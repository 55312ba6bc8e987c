package ddl

import (
	"context"
	"net/http"
	"strings"

	"decant/internal/pinot"
)

// checkExposure refuses a view whose storage would show someone rows that Pinot hides from
// them. Brokers serve storage tables like any other, under none of the base table's rules.
func (x *Executor) checkExposure(ctx context.Context, inputs []input) error {
	snapshot := x.Catalog.Snapshot()
	for _, name := range inputNames(inputs) {
		bases := []pinot.TableName{name}
		if view := snapshot.Object(name); view != nil {
			bases = snapshot.BaseTables(view)
		}
		for _, base := range bases {
			if err := x.checkBaseExposure(ctx, base); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *Executor) checkBaseExposure(ctx context.Context, base pinot.TableName) error {
	if x.Access.FilteredCallerReadsStorage(base) {
		return invalid("a caller who reads table %s through a row filter may also read tables named decant_mv_*, and so would see "+
			"all of this view's rows at the broker; deny those tables to everyone but Decant, and then restart Decant or wait for an hour", base)
	}
	users, err := x.Client.WideUsersKeptFrom(ctx, base)
	if err != nil {
		return refuse(http.StatusServiceUnavailable, "cannot check who could read the view's storage: %v", err)
	}
	if len(users) > 0 {
		return invalid("Pinot's user %s may read any new table but not all of table %s, and so would see this view's rows in its storage "+
			"at the broker; list the tables that the user may read, in the user's setting \"tables\"", strings.Join(users, " and user "), base)
	}
	return nil
}
