// Package rel binds a parsed SELECT to a table the way that Pinot's engines do.
// In the result, aliases, ordinals and subqueries are gone, and every column is
// spelt as in the schema. Users' queries and views' definitions both pass through
// it, so that their expressions can be compared.
package rel

import (
	"slices"
	"strconv"
	"strings"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel/timeexpr"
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

// Dialect is how names are resolved.
type Dialect struct {
	Profile     quirk.Profile
	IgnoresCase bool
	// Now is the value of now() in WHERE. A definition has none, and may not call it.
	Now *timerange.Instant
}

// Bind resolves a SELECT over table. Its errors are reasons.
func Bind(s *sql.Select, table *pinot.Table, dialect Dialect) (*Block, error) {
	levels, ok := Levels(s)
	if !ok || len(levels) > 1 && !dialect.Profile.Has(quirk.RunsSubqueries) {
		return nil, reason.UnsupportedQuery.Errorf("only the multi-stage engine runs subqueries and WITH")
	}
	scope := tableScope(table, levels[len(levels)-1].From, dialect)
	for i := len(levels) - 1; i > 0; i-- {
		var err error
		if scope, err = scope.through(levels[i], levels[i-1].From); err != nil {
			return nil, err
		}
	}
	return scope.bind(s)
}

// Levels lists a SELECT and the subqueries or common tables that it reads through,
// down to the one that names a table.
func Levels(s *sql.Select) (levels []*sql.Select, ok bool) {
	var visible []sql.CommonTable
	for s.From != nil && len(levels) < maxDepth {
		levels, visible = append(levels, s), slices.Concat(visible, s.With)
		if s.From.Query != nil {
			s = s.From.Query
			continue
		}
		defined := -1
		for i, common := range visible {
			if s.From.Table.Database.Text == "" && strings.EqualFold(common.Name.Text, s.From.Table.Name.Text) {
				defined = i
			}
		}
		if defined < 0 {
			return levels, true
		}
		s, visible = visible[defined].Query, visible[:defined]
	}
	return nil, false
}

// Refiltered is s with one filter on its table in place of all its own. Its reply
// has the names and types that Pinot would give s.
func Refiltered(s *sql.Select, filter sql.Expr) *sql.Select {
	levels, _ := Levels(s)
	var emptied func(*sql.Select) *sql.Select
	emptied = func(level *sql.Select) *sql.Select {
		if level == nil {
			return nil
		}
		out, from := *level, sql.Source{}
		if level == levels[len(levels)-1] {
			out.Where = filter
		} else if slices.Contains(levels, level) {
			out.Where = nil
		}
		if level.From != nil {
			from = *level.From
			from.Query, out.From = emptied(from.Query), &from
		}
		out.With = slices.Clone(level.With)
		for i := range out.With {
			out.With[i].Query = emptied(out.With[i].Query)
		}
		return &out
	}
	return emptied(s)
}

// binder resolves the clauses of one SELECT, and keeps the first error.
type binder struct {
	*scope
	items   []sql.SelectItem // bound
	aliases names            // of the items
	err     error
}

func (b *binder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (s *scope) bind(sel *sql.Select) (*Block, error) {
	b := &binder{scope: s}
	for _, item := range sel.Items {
		if _, star := item.Expr.(*sql.Star); star {
			return nil, reason.UnsupportedQuery.Errorf("SELECT * is not supported; name the columns")
		}
		b.items = append(b.items, sql.SelectItem{Expr: b.resolve(item.Expr, nil), Alias: item.Alias})
	}
	b.aliases = namesOf(b.items, s.dialect.Profile.Has(quirk.AliasesIgnoreCase) && s.dialect.IgnoresCase)
	q := &Block{Outputs: b.items, Limit: sel.Limit, Offset: sel.Offset}
	q.Filter = sql.Apply(sql.And, s.filter, b.where(sel.Where))
	q.Having = b.resolve(sel.Having, b.alias)
	keys := &Index{}
	for _, key := range sel.GroupBy {
		q.addKey(keys, b.withoutAggregate("GROUP BY", b.term(key, false)))
	}
	for _, item := range sel.OrderBy {
		item.Expr = b.term(item.Expr, true)
		q.OrderBy = append(q.OrderBy, item)
	}
	if b.err != nil {
		return nil, b.err
	}
	err := q.settleShape(sel.Distinct, s.dialect)
	if err == nil && s.grouped {
		err = q.regroup()
	}
	q.Retyped = s.dialect.Profile.Has(quirk.TypesEmptyOutputByName) && len(q.Keys) > 0 && slices.ContainsFunc(q.Outputs, s.hidesColumn)
	return q, err
}

func (s *scope) hidesColumn(output sql.SelectItem) bool {
	field, exists := s.table.Schema.Field(output.Alias.Text)
	column, plain := output.Expr.(*sql.Column)
	return exists && (!plain || column.Name.Text != field.Name)
}

func (b *binder) where(filter sql.Expr) sql.Expr {
	if b.dialect.Now != nil {
		filter = timeexpr.PinNow(filter, *b.dialect.Now)
	}
	return b.withoutAggregate("WHERE", b.resolve(filter, nil))
}

func (b *binder) withoutAggregate(clause string, e sql.Expr) sql.Expr {
	if call := sql.Find(e, aggregate.Is); call != nil {
		b.fail(reason.UnsupportedQuery.Errorf("%s cannot hold the aggregate %v", clause, call))
	}
	return e
}

// ByPosition gives the item that a term of GROUP BY or ORDER BY names by its number, or nil.
func ByPosition(term sql.Expr, items []sql.SelectItem) sql.Expr {
	if literal, ok := term.(*sql.Literal); ok && literal.Kind == sql.NumberLiteral {
		if n, err := strconv.Atoi(literal.Text); err == nil && n >= 1 && n <= len(items) {
			return items[n-1].Expr
		}
	}
	return nil
}

// term resolves one term of GROUP BY or ORDER BY, which may be a position.
func (b *binder) term(e sql.Expr, ordering bool) sql.Expr {
	output := ByPosition(e, b.items)
	if column, ok := e.(*sql.Column); ok && ordering {
		output = b.aliased(column)
	}
	if output != nil {
		e = b.substitute(output)
	} else {
		e = b.resolve(e, b.alias)
	}
	if Constant(e) {
		b.fail(reason.UnsupportedQuery.Errorf("%v is neither a position in the select list nor an expression of a column", e))
	}
	return e
}

// aliased gives the output that a name is the alias of, or nil.
func (b *binder) aliased(column *sql.Column) sql.Expr {
	found := b.aliases.find(column.Name.Text)
	if len(found) == 0 || len(column.Qualifier) > 0 {
		return nil
	}
	if len(found) > 1 {
		b.fail(reason.UnsupportedQuery.Errorf("two outputs are named %v", column))
	}
	return found[0]
}

// alias is what a name means outside WHERE and the select list, if it is an alias.
// The single-stage engine prefers an alias to a column everywhere. The other
// engine's choice depends on the place.
func (b *binder) alias(column *sql.Column) sql.Expr {
	aliased := b.aliased(column)
	if aliased == nil {
		return nil
	}
	aliased = b.substitute(aliased)
	if b.dialect.Profile.Has(quirk.PrefersAliasByPlace) {
		shadowed, err := b.column(column)
		if err == nil && sql.Canonical(b.substitute(shadowed)) != sql.Canonical(aliased) {
			b.fail(reason.UnsupportedQuery.Errorf("%v is both an alias and a column", column))
		}
	}
	return aliased
}

// resolve spells out e's columns and checks its functions.
func (b *binder) resolve(e sql.Expr, alias func(*sql.Column) sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		switch e := e.(type) {
		case *sql.Call:
			b.fail(checkCall(e))
		case *sql.Column:
			if e.Name.Text == "*" && b.dialect.Profile.Has(quirk.ReadsQuotedStar) {
				return &sql.Star{}
			}
			if alias != nil {
				if aliased := alias(e); aliased != nil {
					return aliased
				}
			}
			resolved, err := b.column(e)
			b.fail(err)
			return b.substitute(resolved)
		}
		return nil
	})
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
	grouped, aggregates := len(q.Keys) > 0, q.Aggregates()
	switch {
	case distinct && (grouped || aggregates):
		return reason.UnsupportedQuery.Errorf("DISTINCT cannot be combined with GROUP BY or aggregates")
	case q.Having != nil && (!grouped && !aggregates || dialect.Profile.Has(quirk.IgnoresLoneHaving) && (!grouped || !aggregates)):
		return reason.UnsupportedQuery.Errorf("Pinot ignores or refuses HAVING without both GROUP BY and an aggregate")
	case aggregates || grouped && !dialect.Profile.Has(quirk.GroupsAsDistinct):
		return nil
	}
	groupKeys, keys := q.Keys, &Index{}
	q.Keys, q.Selection = nil, !distinct && !grouped
	for i, e := range q.Shown() {
		if Constant(e) || i >= len(q.Outputs) && !q.Selection && keys.Of(e) < 0 {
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
