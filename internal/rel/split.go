package rel

import (
	"fmt"
	"slices"
	"strings"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sql"
)

// Split is a query for the multi-stage engine, taken apart around its one grouped SELECT.
type Split struct {
	// Core groups the table's rows. Each output is a key or a bare aggregate, and has an alias.
	Core *sql.Select
	// Outer is all the rest: arithmetic, HAVING, windows, sorts and outer queries. It reads
	// the Core's rows under a name, and no table.
	Outer *sql.Select
}

// SplitCore takes apart a query that names one table, once, in a SELECT with GROUP BY and no
// join. The core gets the name given, and its outputs that name with a number. The errors are reasons.
func SplitCore(query *sql.Select, table *pinot.Table, dialect Dialect, name string) (*Split, error) {
	outer := sql.Walk(query, sql.Visitor{}) // a copy, which is changed in place
	grouped := groupedSelect(outer)
	if grouped == nil {
		return nil, reason.UnsupportedQuery.Errorf("it does not group the rows of one table in one SELECT")
	}
	s := &splitter{
		scope: tableScope(table, grouped.From, dialect), grouped: grouped, name: name,
		core: &sql.Select{From: grouped.From, Where: grouped.Where}, outputs: &Index{},
	}
	over := s.split()
	if s.err != nil {
		return nil, s.err
	}
	*grouped = *over
	return &Split{Core: s.core, Outer: outer}, nil
}

// WithCore puts a subquery in the place of a core's name in an outer query.
func WithCore(outer *sql.Select, name string, core *sql.Select) *sql.Select {
	return sql.Walk(outer, sql.Visitor{Table: func(mention *sql.Source, _ sql.Scope) *sql.Source {
		if mention.Table.Name.Text != name {
			return nil
		}
		return &sql.Source{Query: core, Alias: mention.Name()}
	}})
}

// groupedSelect finds the SELECT that groups the query's only table, or gives nil.
func groupedSelect(query *sql.Select) *sql.Select {
	traits := sql.TraitsOf(query)
	if len(traits.Tables) != 1 || traits.ReadsByFunction() {
		return nil
	}
	var found *sql.Select
	sql.Walk(query, sql.Visitor{Query: func(s *sql.Select) {
		if s.From == traits.Tables[0] && len(s.GroupBy) > 0 {
			found = s
		}
	}})
	return found
}

// splitter restates the clauses of a grouped SELECT over its core, and keeps the first error.
type splitter struct {
	scope   *scope
	grouped *sql.Select
	name    string

	core *sql.Select
	// outputs indexes the bound forms of the core's items. The keys come first.
	outputs *Index
	err     error
}

func (s *splitter) refuse(format string, args ...any) {
	if s.err == nil {
		s.err = reason.UnsupportedQuery.Errorf(format, args...)
	}
}

// split fills in the core, and gives the SELECT that takes the grouped one's place.
func (s *splitter) split() *sql.Select {
	g := s.grouped
	if g.Hints != nil || g.From.Hints != nil || g.From.Columns != nil || g.DistinctGroups || g.Windows != nil {
		s.refuse("the grouped SELECT has hints, named windows or new names for its table's columns")
	}
	if g.Where != nil && !sql.BasicExpr(g.Where) {
		s.refuse("the filter %v is not a plain expression", g.Where)
	}
	for _, term := range g.GroupBy {
		key := ByPosition(term, g.Items)
		if key == nil {
			key = s.withoutAliases(term)
		}
		s.core.GroupBy = append(s.core.GroupBy, key)
		s.output(key)
	}
	over := &sql.Select{
		With: g.With, Distinct: g.Distinct, From: &sql.Source{Table: sql.TableName{Name: sql.Name(s.name)}},
		Limit: g.Limit, Offset: g.Offset,
	}
	for _, item := range g.Items {
		if column, ok := item.Expr.(*sql.Column); ok && item.Alias.Text == "" {
			item.Alias = column.Name
		}
		over.Items = append(over.Items, sql.SelectItem{Expr: s.overCore(item.Expr), Alias: item.Alias})
	}
	over.Where = s.overCore(s.withoutAliases(g.Having))
	over.Qualify = s.overCore(s.withoutAliases(g.Qualify))
	for _, item := range g.OrderBy {
		if s.aliased(item.Expr) == nil {
			item.Expr = s.overCore(s.withoutAliases(item.Expr))
		}
		over.OrderBy = append(over.OrderBy, item)
	}
	// Without an aggregate, the single-stage engine would take the core for a DISTINCT.
	s.output(sql.Fn("COUNT", &sql.Star{}))
	return over
}

// aliased gives the output that an expression is the alias of, or nil.
func (s *splitter) aliased(e sql.Expr) sql.Expr {
	column, ok := e.(*sql.Column)
	if !ok || column.Qualifier != nil {
		return nil
	}
	i := slices.IndexFunc(s.grouped.Items, func(item sql.SelectItem) bool { return strings.EqualFold(item.Alias.Text, column.Name.Text) })
	if i < 0 {
		return nil
	}
	return s.grouped.Items[i].Expr
}

// withoutAliases puts outputs in the place of their aliases. It refuses an alias that is
// another column's name too, since the engine's choice then depends on the place.
func (s *splitter) withoutAliases(e sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		output := s.aliased(e)
		if output == nil {
			return nil
		}
		column := s.bind(e)
		if column != nil && sql.Canonical(column) != sql.Canonical(output) {
			s.refuse("%v is both an alias and a column", e)
		}
		return output
	})
}

// overCore restates an expression of the groups in terms of the core's outputs.
func (s *splitter) overCore(e sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		if aggregate.Is(e) || s.isKey(e) {
			return s.output(e)
		}
		switch e := e.(type) {
		case *sql.Analytic:
			return s.windowOverCore(e)
		case *sql.Call:
			if err := checkCall(e); err != nil { // It may be an aggregate that Decant does not know.
				s.refuse("%v", err)
			}
		case *sql.Column, *sql.Star, *sql.Subquery:
			s.refuse("%v is neither a key nor an aggregate", e)
			return e
		}
		return nil
	})
}

// windowOverCore leaves a window's own function to the outer query, though it is spelt like an aggregate.
func (s *splitter) windowOverCore(window *sql.Analytic) sql.Expr {
	if window.Over == nil {
		s.refuse("%v cannot be merged", window)
	}
	operand := func(e sql.Expr) sql.Expr {
		if _, star := e.(*sql.Star); star {
			return e
		}
		return s.overCore(e)
	}
	return sql.MapChildren(window, func(child sql.Expr) sql.Expr {
		if child == window.Call {
			return sql.MapChildren(child, operand)
		}
		return s.overCore(child)
	})
}

func (s *splitter) isKey(e sql.Expr) bool {
	bound := s.bind(e)
	return bound != nil && s.outputs.Of(bound) >= 0
}

// bind spells an expression's columns as the table does. It gives nil for one that the table's rows do not give.
func (s *splitter) bind(e sql.Expr) sql.Expr {
	if !sql.BasicExpr(e) {
		return nil
	}
	b := &binder{scope: s.scope}
	bound := b.resolve(e, nil)
	if b.err != nil {
		return nil
	}
	return bound
}

// output gives the core's column for a key or an aggregate, and adds one if need be.
func (s *splitter) output(e sql.Expr) sql.Expr {
	bound := s.bind(e)
	if bound == nil {
		s.refuse("%v is not an expression of one row that can be merged", e)
		return e
	}
	position := s.outputs.Of(bound)
	if position < 0 {
		position = len(s.core.Items)
		s.outputs.Append(bound)
		s.core.Items = append(s.core.Items, sql.SelectItem{Expr: e, Alias: sql.Name(fmt.Sprint(s.name, position))})
	}
	return &sql.Column{Name: s.core.Items[position].Alias}
}
