package cut

import (
	"slices"
	"strings"

	"decant/internal/rel"
	"decant/internal/rel/joins"
	"decant/internal/sql"
)

// merged gives a SELECT that groups the rows of a subquery as one SELECT, if that subquery only joins,
// filters and projects. A BI tool writes that for a saved join. It gives nil for any other.
func (c *Cutter) merged(s *sql.Select) *sql.Select {
	inner := s.From.Query
	if inner == nil || s.From.Columns != nil || !groups(s) || !onlyJoins(inner) {
		return nil
	}
	from, err := joins.ReadFrom(s, c.Schemas)
	if err != nil || s.Qualify != nil || s.Windows != nil || len(subqueries(expressionsOf(s)...)) > 0 {
		return nil
	}
	innerFrom, err := joins.ReadFrom(inner, c.Schemas)
	if err != nil {
		return nil
	}
	m := &merger{from: from, inner: inner, innerFrom: innerFrom, ok: true}
	merged := *s
	merged.From = inner.From
	merged.Where = sql.Apply(sql.And, inner.Where, m.row(s.Where))
	merged.Items = nil
	merged.GroupBy = nil
	merged.OrderBy = nil
	for _, item := range s.Items {
		merged.Items = append(merged.Items, m.item(item))
	}
	for _, key := range s.GroupBy {
		merged.GroupBy = append(merged.GroupBy, m.result(key))
	}
	merged.Having = m.result(s.Having)
	for _, item := range s.OrderBy {
		if from.Output(item.Expr) == nil {
			item.Expr = m.result(item.Expr)
		}
		merged.OrderBy = append(merged.OrderBy, item)
	}
	if !m.ok || m.size > maxMerged || capturesColumn(merged.Items, inner) {
		return nil
	}
	return sql.Walk(&merged, sql.Visitor{}) // a copy, so that the original stays whole if this is changed
}

// maxMerged bounds the terms that merging may add.
const maxMerged = 10_000

func onlyJoins(s *sql.Select) bool {
	if s.From == nil || s.From.Join == nil || s.Hints != nil || groups(s) || s.Distinct || s.Having != nil || s.Limited() || s.Windowed() {
		return false
	}
	return !slices.ContainsFunc(s.Items, func(item sql.SelectItem) bool {
		star, isStar := item.Expr.(*sql.Star)
		if isStar {
			return star.Qualifier != nil || len(s.Items) > 1
		}
		return !rel.RowWise(item.Expr) || rel.Constant(item.Expr) || len(subqueries(item.Expr)) > 0
	})
}

// merger restates the clauses of a SELECT over the sources of its subquery.
type merger struct {
	from      *joins.From
	inner     *sql.Select
	innerFrom *joins.From
	size      int
	ok        bool
}

func (m *merger) item(item sql.SelectItem) sql.SelectItem {
	if column, ok := item.Expr.(*sql.Column); ok && item.Alias.Text == "" {
		item.Alias = column.Name
	}
	_, star := item.Expr.(*sql.Star)
	m.ok = m.ok && !star
	return sql.SelectItem{Expr: m.row(item.Expr), Alias: item.Alias}
}

func (m *merger) row(e sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		column, ok := e.(*sql.Column)
		if !ok {
			return nil
		}
		m.ok = m.ok && (column.Qualifier == nil || m.from.Owner(column) != nil)
		if _, star := m.inner.Items[0].Expr.(*sql.Star); star {
			m.ok = m.ok && m.innerFrom.OwnerHoldsBehindStar(column.Name.Text)
			return &sql.Column{Name: column.Name}
		}
		for _, item := range m.inner.Items {
			if strings.EqualFold(joins.NameOf(item), column.Name.Text) && m.size <= maxMerged {
				m.size += rel.Size(item.Expr)
				return item.Expr
			}
		}
		m.ok = false
		return e
	})
}

// result is row for a clause that sees the select list's aliases.
func (m *merger) result(e sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		if _, ok := e.(*sql.Column); !ok {
			return nil
		}
		output, err := m.from.Aliased(e)
		m.ok = m.ok && err == nil
		if output == nil {
			return m.row(e)
		}
		// Behind a *, the name may be a column's too.
		m.ok = m.ok && (m.from.Operands[0].Known() || isColumnNamed(output, e.(*sql.Column).Name.Text))
		return m.row(output)
	})
}

func isColumnNamed(e sql.Expr, name string) bool {
	column, ok := e.(*sql.Column)
	return ok && strings.EqualFold(column.Name.Text, name)
}

// capturesColumn reports whether an alias of the merged SELECT could be taken for a column that the subquery read.
func capturesColumn(items []sql.SelectItem, inner *sql.Select) bool {
	for _, read := range inner.Items {
		for _, column := range joins.Columns(read.Expr) {
			captures := func(item sql.SelectItem) bool {
				return strings.EqualFold(item.Alias.Text, column.Name.Text) && item.Expr.String() != column.String()
			}
			if column.Qualifier == nil && slices.ContainsFunc(items, captures) {
				return true
			}
		}
	}
	return false
}
