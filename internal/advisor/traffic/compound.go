package traffic

import (
	"slices"

	"decant/internal/sql"
	"decant/internal/timerange"
)

// compoundOf gives a query that is not basic, if it runs on the engine whose blocks views can answer.
// It gives nil for one that spells out rows, since those are values too.
func compoundOf(q *Query) *sql.Select {
	if q.Request.Select != nil || !q.Request.Options.MultiStage() {
		return nil
	}
	script, err := sql.Parse(q.SQL)
	if err != nil {
		return nil
	}
	query, _ := script.Statement.(*sql.Select)
	spellsRows := false
	sql.Walk(query, sql.Visitor{Query: func(s *sql.Select) {
		listsValues := func(r sql.Relation) bool { return r.Unnest != nil || r.Pivot != nil }
		wraps := s.Set != nil || s.Nested != nil
		spellsRows = spellsRows || s.From == nil && !wraps || slices.ContainsFunc(s.Relations(), listsValues)
	}})
	if spellsRows {
		return nil
	}
	return query
}

// revalueAll replaces the values in every condition of a query of any form.
func revalueAll(query *sql.Select, value revaluer) *sql.Select {
	copied := sql.Walk(query, sql.Visitor{})
	return sql.Walk(copied, sql.Visitor{
		Query: func(s *sql.Select) {
			s.Where = value.condition(s.Where)
			s.Having = value.condition(s.Having)
			s.Qualify = value.condition(s.Qualify)
		},
		Join: func(j *sql.Join) {
			j.On = value.condition(j.On)
			j.Match = value.condition(j.Match)
		},
	})
}

// longestSpan is the longest range of time that any level of a query asks for.
func longestSpan(query *sql.Select, now timerange.Instant) (span timerange.Span) {
	sql.Walk(query, sql.Visitor{Query: func(s *sql.Select) {
		span = max(span, spanOf(&sql.Select{Where: sql.Replace(s.Where, unqualified)}, now))
	}})
	return span
}

func unqualified(e sql.Expr) sql.Expr {
	if column, ok := e.(*sql.Column); ok {
		return &sql.Column{Name: column.Name}
	}
	return nil
}

func isSubquery(e sql.Expr) bool {
	_, ok := e.(*sql.Subquery)
	return ok
}
