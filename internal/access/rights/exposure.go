package rights

import (
	"context"
	"strings"

	"decant/internal/pinot"
	"decant/internal/refusal"
)

// CheckExposure refuses a view whose storage would show someone rows that Pinot hides from
// them. Brokers serve storage tables like any other, under none of the base table's rules.
func (g *Guard) CheckExposure(ctx context.Context, inputs []pinot.TableName) error {
	snapshot := g.Catalog.Snapshot()
	for _, name := range inputs {
		bases := []pinot.TableName{name}
		view := snapshot.Object(name)
		if view != nil {
			bases = snapshot.BaseTables(view)
		}
		for _, base := range bases {
			if err := g.checkBaseExposure(ctx, base); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *Guard) checkBaseExposure(ctx context.Context, base pinot.TableName) error {
	if g.Access.FilteredCallerReadsStorage(base) {
		return refusal.Invalid.Errorf("a caller who reads table %s through a row filter may also read tables named decant_mv_*, and so would see "+
			"all of this view's rows at the broker; deny those tables to everyone but Decant, and then restart Decant or wait for an hour", base)
	}
	users, err := g.Client.WideUsersKeptFrom(ctx, base)
	if err != nil {
		return refusal.Unavailable.Errorf("cannot check who could read the view's storage: %v", err)
	}
	if len(users) > 0 {
		return refusal.Invalid.Errorf("Pinot's user %s may read any new table but not all of table %s, and so would see this view's rows in its storage "+
			"at the broker; list the tables that the user may read, in the user's setting \"tables\"", strings.Join(users, " and user "), base)
	}
	return nil
}
