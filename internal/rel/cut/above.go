package cut

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"decant/internal/rel/joins"
	"decant/internal/sql"
)

// Pinot moves a condition on a block's keys down to the block's table, where servers apply it by
// rules of their own: for one, they find nulls there that no later stage sees. It cannot do so once
// the block has been taken out. This file follows conditions down, so that whoever takes a block can
// refuse those for which the place matters. It may follow one further than Pinot would.

// conditionsIn restates, over a SELECT's sources, the conditions on its outputs and on its groups.
func conditionsIn(s *sql.Select, above []sql.Expr) (conditions []sql.Expr) {
	hasStar := slices.ContainsFunc(s.Items, func(item sql.SelectItem) bool { _, star := item.Expr.(*sql.Star); return star })
	output := func(name string) sql.Expr {
		for i, item := range s.Items {
			if strings.EqualFold(nameAt(item, i), name) {
				return item.Expr
			}
		}
		return nil
	}
	for _, term := range above {
		conditions = appendRestated(conditions, term, func(column *sql.Column) sql.Expr {
			e := output(column.Name.Text)
			if e == nil && hasStar {
				return column
			}
			return e
		})
	}
	for _, term := range sql.Terms(sql.And, sql.Apply(sql.And, s.Having, s.Qualify)) {
		conditions = appendRestated(conditions, term, func(column *sql.Column) sql.Expr {
			e := output(column.Name.Text)
			if e == nil || column.Qualifier != nil {
				return column
			}
			return e
		})
	}
	return slices.Clip(conditions)
}

// maxCondition is the most bytes that a condition is followed with. Each level may double it.
const maxCondition = 1 << 20

// tooLong stands for a condition that has grown past maxCondition. Nothing can bind it, so it keeps its blocks from being taken.
var tooLong = sql.Fn("condition_too_long")

// appendRestated adds a term with other expressions for its columns. It leaves the term out if a
// column has none, or if the term then cannot be applied to a table's rows.
func appendRestated(terms []sql.Expr, term sql.Expr, restate func(*sql.Column) sql.Expr) []sql.Expr {
	movable := true
	length := 0
	restated := sql.Replace(term, func(e sql.Expr) sql.Expr {
		column, ok := e.(*sql.Column)
		if !ok {
			return nil
		}
		e = restate(column)
		movable = movable && e != nil
		if e != nil && length <= maxCondition {
			length += len(e.String())
		}
		return e
	})
	if length > maxCondition {
		return append(terms, tooLong)
	}
	windowed := sql.Find(restated, func(e sql.Expr) bool { _, ok := e.(*sql.Analytic); return ok }) != nil
	if !movable || windowed || len(aggregatesIn(restated)) > 0 || len(subqueries(restated)) > 0 {
		return terms
	}
	return append(terms, restated)
}

// conditionsOn keeps the conditions that may read one subquery alone, in terms of its outputs' names.
func conditionsOn(relation sql.Relation, conditions []sql.Expr) (kept []sql.Expr) {
	for _, term := range conditions {
		if operation, ok := term.(*sql.Operation); ok && operation.Op == sql.IsNull && relation.Optional {
			continue // which looks for the rows that the join pads, and so stays above it
		}
		kept = appendRestated(kept, term, func(column *sql.Column) sql.Expr {
			last := len(column.Qualifier) - 1
			if last >= 0 && !strings.EqualFold(column.Qualifier[last].Text, relation.Name().Text) {
				return nil
			}
			return &sql.Column{Name: column.Name}
		})
	}
	if relation.Columns == nil {
		return kept
	}
	var names []string
	for _, name := range relation.Columns {
		names = append(names, name.Text)
	}
	return renamed(kept, names, outputNames(relation.Query))
}

// nameAt is the name that Pinot gives the i-th output.
func nameAt(item sql.SelectItem, i int) string {
	return cmp.Or(joins.NameOf(item), fmt.Sprint("EXPR$", i))
}

// outputNames names a query's outputs by position. It gives nil if there is a *.
func outputNames(s *sql.Select) (names []string) {
	switch {
	case s.Set != nil:
		return outputNames(s.Set.Operands[0])
	case s.Nested != nil:
		return outputNames(s.Nested)
	}
	for i, item := range s.Items {
		if _, star := item.Expr.(*sql.Star); star {
			return nil
		}
		names = append(names, nameAt(item, i))
	}
	return names
}

// renamed carries conditions from one list of outputs to another, by position. Where a * hides
// the positions, it goes by name.
func renamed(conditions []sql.Expr, from, to []string) (kept []sql.Expr) {
	if len(from) != len(to) || from == nil {
		return conditions
	}
	for _, term := range conditions {
		kept = appendRestated(kept, term, func(column *sql.Column) sql.Expr {
			i := slices.IndexFunc(from, func(name string) bool { return strings.EqualFold(name, column.Name.Text) })
			if i < 0 {
				return nil
			}
			return sql.Col(to[i])
		})
	}
	return kept
}

// owned keeps the conditions that read nothing but some operands.
func owned(conditions []sql.Expr, from *joins.From, operands []*joins.Operand) []sql.Expr {
	foreign := func(column *sql.Column) bool { return !slices.Contains(operands, from.Owner(column)) }
	return slices.DeleteFunc(slices.Clone(conditions), func(term sql.Expr) bool {
		return slices.ContainsFunc(joins.Columns(term), foreign)
	})
}
