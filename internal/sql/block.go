package sql

import (
	"slices"
	"strings"
)

// This file answers questions about one SELECT, and does not look into its subqueries.

// Relation is one operand of the joins in a FROM clause.
type Relation struct {
	*Source
	// Optional says that a join may put nulls in the place of its rows, or picks among them.
	Optional bool
}

// Relations lists what the query's FROM joins, from left to right.
func (s *Select) Relations() []Relation {
	var relations []Relation
	var add func(source *Source, optional bool)
	add = func(source *Source, optional bool) {
		join := source.Join
		if join == nil {
			relations = append(relations, Relation{Source: source, Optional: optional})
			return
		}
		add(join.Left, optional || join.Kind.padsLeft())
		add(join.Right, optional || join.Kind.padsRight() || join.Kind == AsofJoin)
	}
	if s.From != nil {
		add(s.From, false)
	}
	return relations
}

// padsLeft and padsRight report whether a join may put nulls in the place of that side's rows.
func (k JoinKind) padsLeft() bool { return k == RightJoin || k == FullJoin }

func (k JoinKind) padsRight() bool {
	return k == LeftJoin || k == FullJoin || k == LeftAsofJoin || k == OuterApply
}

// Windowed reports whether a window function computes or picks the query's rows.
func (s *Select) Windowed() bool {
	windowed := func(e Expr) bool {
		analytic, ok := e.(*Analytic)
		return ok && analytic.Over != nil
	}
	inItem := func(item SelectItem) bool { return Find(item.Expr, windowed) != nil }
	return s.Qualify != nil || Find(s.Having, windowed) != nil || slices.ContainsFunc(s.Items, inItem)
}

// Resolve gives the output that an alias or a position stands for, and anything else as it is.
func (s *Select) Resolve(e Expr) Expr {
	column, named := e.(*Column)
	position, numbered := e.(*Literal)
	for i, item := range s.Items {
		if named && column.Qualifier == nil && strings.EqualFold(column.Name.Text, item.Alias.Text) {
			return item.Expr
		}
		if numbered && *position == *Int(int64(i + 1)) {
			return item.Expr
		}
	}
	return e
}

// MapClauses is s with f applied to each expression of its select list, WHERE, GROUP BY, HAVING and ORDER BY.
func (s *Select) MapClauses(f func(Expr) Expr) *Select {
	mapped := *s
	mapped.Items = slices.Clone(s.Items)
	mapped.GroupBy = slices.Clone(s.GroupBy)
	mapped.OrderBy = slices.Clone(s.OrderBy)
	for i := range mapped.Items {
		mapped.Items[i].Expr = f(mapped.Items[i].Expr)
	}
	for i := range mapped.GroupBy {
		mapped.GroupBy[i] = f(mapped.GroupBy[i])
	}
	for i := range mapped.OrderBy {
		mapped.OrderBy[i].Expr = f(mapped.OrderBy[i].Expr)
	}
	mapped.Where = f(s.Where)
	mapped.Having = f(s.Having)
	return &mapped
}
