// Package rel binds a parsed SELECT to a table the way that Pinot's engines do.
// In the result, aliases, ordinals and subqueries are gone, and every column is
// spelt as in the schema. Users' queries and views' definitions both pass through
// it, so that their expressions can be compared.
package rel

import (
	"slices"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Block is a bound SELECT over one table.
type Block struct {
	Filter sql.Expr
	// Keys are what the rows are grouped by. In a selection they are all that is
	// selected or sorted on, and equal rows stay apart.
	Keys      []sql.Expr
	Selection bool
	Outputs   []sql.SelectItem
	Having    sql.Expr
	OrderBy   []sql.OrderItem
	Limit     *int
	Offset    int
	// Retyped says that an output is named like another column. The single-stage
	// engine gives it that column's type in a reply of no rows.
	Retyped bool
}

// Dialect is what the meaning of a name depends on, beyond the query and its table.
type Dialect struct {
	Profile     quirk.Profile
	IgnoresCase bool
	// Now is the value of now(). A definition has none, and may not call it.
	Now *timerange.Instant
	// Lookups allows lookUp(), which servers can apply to a view's keys as well as to a table's rows.
	Lookups bool
}

// Bind resolves a SELECT over table. Its errors are reasons.
func Bind(s *sql.Select, table *pinot.Table, dialect Dialect) (*Block, error) {
	if dialect.Now != nil {
		s = AtInstant(s, *dialect.Now, dialect.Profile)
	}
	levels, ok := Levels(s)
	if !ok || len(levels) > 1 && !dialect.Profile.Has(quirk.RunsSubqueries) {
		return nil, reason.UnsupportedQuery.Errorf("only the multi-stage engine runs subqueries and WITH")
	}
	scope := tableScope(table, levels[len(levels)-1].From, dialect)
	for i := len(levels) - 1; i > 0; i-- {
		var err error
		scope, err = scope.through(levels[i], levels[i-1].From)
		if err != nil {
			return nil, err
		}
	}
	return scope.bind(s)
}

// addKey adds a key that is not among the Keys, which keys indexes.
func (q *Block) addKey(keys *Index, key sql.Expr) {
	if keys.Of(key) < 0 {
		keys.Append(key)
		q.Keys = append(q.Keys, key)
	}
}

// Constant reports whether e reads neither a column nor an aggregate.
func Constant(e sql.Expr) bool {
	return sql.Find(e, func(e sql.Expr) bool {
		_, column := e.(*sql.Column)
		return column || aggregate.Is(e)
	}) == nil
}

// Shown lists the expressions that are selected or sorted on.
func (q *Block) Shown() []sql.Expr {
	var shown []sql.Expr
	for _, output := range q.Outputs {
		shown = append(shown, output.Expr)
	}
	for _, item := range q.OrderBy {
		shown = append(shown, item.Expr)
	}
	return shown
}

// Aggregates reports whether an aggregate is selected or sorted on.
func (q *Block) Aggregates() bool {
	return slices.ContainsFunc(q.Shown(), func(e sql.Expr) bool { return sql.Find(e, aggregate.Is) != nil })
}

// settleShape finds the keys of a query with no aggregate, and refuses the forms
// in which the single-stage engine departs from SQL.
func (q *Block) settleShape(distinct bool, dialect Dialect) error {
	grouped := len(q.Keys) > 0
	aggregates := q.Aggregates()
	havingWorks := grouped || aggregates
	if dialect.Profile.Has(quirk.IgnoresLoneHaving) {
		havingWorks = grouped && aggregates
	}
	switch {
	case distinct && (grouped || aggregates):
		return reason.UnsupportedQuery.Errorf("DISTINCT cannot be combined with GROUP BY or aggregates")
	case q.Having != nil && !havingWorks:
		return reason.UnsupportedQuery.Errorf("Pinot ignores or refuses HAVING without both GROUP BY and an aggregate")
	case aggregates || grouped && !dialect.Profile.Has(quirk.GroupsAsDistinct):
		return nil
	}
	groupKeys := q.Keys
	keys := &Index{}
	q.Keys = nil
	q.Selection = !distinct && !grouped
	for i, e := range q.Shown() {
		sortsByUnselected := i >= len(q.Outputs) && !q.Selection && keys.Of(e) < 0
		if Constant(e) || sortsByUnselected {
			return reason.UnsupportedQuery.Errorf("%v must be an expression of a column that is selected", e)
		}
		q.addKey(keys, e)
	}
	unselected := func(key sql.Expr) bool { return keys.Of(key) < 0 }
	if grouped && (len(groupKeys) != len(q.Keys) || slices.ContainsFunc(groupKeys, unselected)) {
		return reason.UnsupportedQuery.Errorf("with no aggregate, GROUP BY must list exactly what is selected")
	}
	return nil
}
