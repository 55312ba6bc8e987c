package rewrite

import (
	"context"
	"fmt"
	"reflect"
	"strconv"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
)

// CheckCore fails unless the multi-stage engine, running a query over a table, would give the
// groups that a view stores for the same query. The view's are the single-stage engine's.
func CheckCore(ctx context.Context, core *sql.Select, view *catalog.View, table *pinot.Table, settings *pinot.Settings) error {
	options := []sql.Option{
		{Name: pinot.OptionMultiStage, Value: "true"},
		{Name: pinot.OptionNullHandling, Value: strconv.FormatBool(view.NullHandling)},
		{Name: optionView, Value: string(view.Name)},
	}
	q := &prepared{
		Request: Request{Select: core, Options: ReadOptions(options, "", false), Now: view.Created.Time()},
		name:    table.Name,
		table:   &freshness.Table{Inventory: &freshness.Inventory{Table: table}, Settings: settings},
		times:   map[timeexpr.Column]*timing{},
	}
	if err := q.compile(ctx); err != nil {
		return err
	}
	t := &translator{prepared: q, view: view}
	for _, e := range append(view.KeyExprs(), view.Filter.Expr) {
		if !t.sameInBothEngines(e, false) && !t.sameClock(e) {
			return fmt.Errorf("the two engines may compute %v in different ways", e)
		}
	}
	for _, state := range q.program.States {
		if t.stored(state) == nil {
			return fmt.Errorf("the two engines may aggregate %v in different ways", state.Arg)
		}
	}
	return nil
}

// sameClock reports whether e is the view's time key, and both engines read it as the same steps of time.
func (t *translator) sameClock(e sql.Expr) bool {
	time := t.view.Time
	if time == nil || e != t.view.Keys[time.Key].Expr.Expr {
		return false
	}
	single, okSingle := time.Column.Clock(e, timeexpr.Dialect{Zone: t.dialect.Zone})
	multi, okMulti := time.Column.Clock(e, t.dialect)
	return okSingle && okMulti && reflect.DeepEqual(single, multi)
}
