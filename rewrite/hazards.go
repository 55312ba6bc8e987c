package rewrite

import (
	"slices"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/query"
	"decant/internal/reason"
	"decant/internal/sql"
	"decant/internal/timeexpr"
)

// checkFilters refuses the filters that Pinot answers otherwise on the base table
// than on a column of the same values.
func (q *prepared) checkFilters() error {
	filters := []sql.Expr{q.program.Query.Filter}
	for _, state := range q.program.States {
		filters = append(filters, state.Filter)
	}
	for _, filter := range filters {
		if err := timeexpr.CheckFilter(filter, q.schema(), q.dialect); err != nil {
			return reason.TimeFilterInexact.Errorf("%v", err)
		}
		if call := sql.Find(filter, q.matchesByIndex); call != nil {
			return reason.TableSettings.Errorf("an FST index gives %v another syntax of patterns", call)
		}
	}
	return nil
}

func (q *prepared) matchesByIndex(e sql.Expr) bool {
	call, ok := e.(*sql.Call)
	return ok && call.Func() == "regexplike" && slices.ContainsFunc(query.Columns(call), q.table.Inventory.Table.HasFST)
}

func (q *prepared) checkHaving() error {
	if having := q.program.Query.Having; having != nil && !query.Predicate(having) {
		return reason.UnsupportedQuery.Errorf("HAVING %v is not a comparison", having)
	}
	return nil
}

// trial is the query over a few rows, if it has a part that the single-stage engine
// looks at only once there are groups. It is nil otherwise.
func (q *prepared) trial() *sql.Select {
	bound := q.program.Query
	computed := slices.ContainsFunc(bound.OrderBy, func(item sql.OrderItem) bool {
		return !aggregate.Is(item.Expr) && query.IndexOf(bound.Keys, item.Expr) < 0
	})
	if q.dialect.MultiStage || bound.Having == nil && !computed {
		return nil
	}
	return query.Refiltered(q.Select, pinot.FirstRows)
}

// maxGroups keeps the states of one query's groups to a size that the broker and
// Decant can both hold.
func (q *prepared) maxGroups() int {
	const mostGroups, mostBytes = 100_000, 128 << 20
	groupBytes := 0
	for _, state := range q.program.States {
		groupBytes += state.Bytes()
	}
	return min(mostGroups, mostBytes/groupBytes)
}
