package cut

import (
	"slices"
	"strings"

	"decant/internal/rel/joins"
	"decant/internal/sql"
)

// Pinot's planner cannot turn a correlated subquery into a join if the query has VALUES, and 1.5.1
// then answers it wrongly, with no error. So the rest of a query must have none.

// uncorrelate restates, in place, each EXISTS that can be an IN. It fails if a subquery is still seen
// to be correlated, and gives copies of all the subqueries, since only Pinot can tell for certain.
func (c *Cutter) uncorrelate(query *sql.Select) (all []*sql.Select, err error) {
	sql.Walk(query, sql.Visitor{Query: c.restateExists})
	sql.Walk(query, sql.Visitor{
		Join: func(join *sql.Join) {
			if join.Kind == sql.CrossApply || join.Kind == sql.OuterApply {
				err = unsupported("the query has %s", join.Kind)
			}
		},
		Query: func(s *sql.Select) {
			if slices.ContainsFunc(s.Relations(), func(r sql.Relation) bool { return r.Lateral || r.Unnest != nil || r.Pivot != nil }) {
				err = unsupported("the query has LATERAL, UNNEST or PIVOT")
			}
		},
		Expr: func(e sql.Expr) {
			subquery, ok := e.(*sql.Subquery)
			if !ok || err != nil {
				return
			}
			all = append(all, sql.Walk(subquery.Query, sql.Visitor{}))
			outer := outerColumn(subquery.Query)
			if outer != nil {
				err = unsupported("a subquery reads %v of the query around it", outer)
			} else if len(all) > maxSubqueries {
				err = unsupported("the query has over %d subqueries in expressions", maxSubqueries)
			}
		},
	})
	return all, err
}

// maxSubqueries bounds the questions that Pinot is asked about one query.
const maxSubqueries = 16

// outerColumn finds a column whose qualifier names nothing in a query, or gives nil.
func outerColumn(query *sql.Select) (found *sql.Column) {
	names := map[string]bool{}
	sql.Walk(query, sql.Visitor{Query: func(s *sql.Select) {
		for _, relation := range s.Relations() {
			names[strings.ToLower(relation.Name().Text)] = true
		}
	}})
	sql.Walk(query, sql.Visitor{Expr: func(e sql.Expr) {
		column, ok := e.(*sql.Column)
		if ok && len(column.Qualifier) == 1 && !names[strings.ToLower(column.Qualifier[0].Text)] {
			found = column
		}
	}})
	return found
}

// restateExists goes through the terms of a SELECT's WHERE.
func (c *Cutter) restateExists(s *sql.Select) {
	if len(subqueries(s.Where)) == 0 || s.From == nil || c.Nulls {
		return
	}
	from, err := joins.ReadFrom(s, c.Schemas)
	if err != nil {
		return
	}
	terms := slices.Clone(sql.Terms(sql.And, s.Where))
	for i, term := range terms {
		op := sql.In
		if not, ok := term.(*sql.Operation); ok && not.Op == sql.Not {
			op = sql.NotIn
			term = not.Args[0]
		}
		exists, ok := term.(*sql.List)
		if !ok || exists.Opener != "EXISTS(" || len(subqueries(exists)) != 1 {
			continue
		}
		key, list := asList(subqueries(exists)[0], from)
		if key != nil {
			terms[i] = sql.Apply(op, key, &sql.Subquery{Query: list})
		}
	}
	s.Where = sql.Apply(sql.And, terms...)
}

// asList reads a subquery that looks for the rows of a table in which a column equals one of the outer
// query's. It gives that outer column, which is never null, and the query for all the values that it may equal.
func asList(inner *sql.Select, outer *joins.From) (key *sql.Column, list *sql.Select) {
	computes := func(item sql.SelectItem) bool { return len(sql.Children(item.Expr)) > 0 }
	if inner.From == nil || !inner.From.IsTable() || groups(inner) || inner.Having != nil || inner.Qualify != nil || inner.Limited() || slices.ContainsFunc(inner.Items, computes) {
		return nil, nil
	}
	isOuter := func(column *sql.Column) bool {
		return len(column.Qualifier) == 1 && !strings.EqualFold(column.Qualifier[0].Text, inner.From.Name().Text)
	}
	terms := slices.Clone(sql.Terms(sql.And, inner.Where))
	for i, term := range terms {
		equality, ok := term.(*sql.Operation)
		columns := joins.Columns(term)
		if !ok || equality.Op != sql.Eq || len(columns) != 2 || columns[0] != equality.Args[0] || columns[1] != equality.Args[1] {
			continue
		}
		if isOuter(columns[1]) {
			slices.Reverse(columns)
		}
		owner := outer.Owner(columns[0])
		if !isOuter(columns[0]) || isOuter(columns[1]) || owner == nil || owner.Table == nil || owner.Left || owner.Table.Schema.ColumnBasedNulls {
			continue
		}
		// The planner does the same, and so drops the nulls of a column that is declared to have some.
		terms[i] = sql.Apply(sql.Eq, columns[1], columns[1])
		return columns[0], &sql.Select{Items: []sql.SelectItem{{Expr: columns[1]}}, From: inner.From, Where: sql.Apply(sql.And, terms...)}
	}
	return nil, nil
}
