package rel

import (
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/sql"
)

// scope is what FROM offers to a SELECT: columns as expressions over the table,
// and the filter that subqueries have applied so far.
type scope struct {
	dialect     Dialect
	table       *pinot.Table
	name        string           // what may qualify a column
	columns     []sql.SelectItem // a subquery's outputs
	columnNames names
	all         bool // the table's own columns are visible too
	filter      sql.Expr
	grouped     bool // its rows are a subquery's groups
	// substituted counts the nodes that names have stood for, in all the scopes of a query.
	substituted *int
}

func tableScope(table *pinot.Table, from *sql.Source, dialect Dialect) *scope {
	return &scope{dialect: dialect, table: table, name: qualifier(from, dialect), all: true, substituted: new(int)}
}

// qualifier is the source's alias or name. The single-stage engine knows only the name.
func qualifier(from *sql.Source, dialect Dialect) string {
	if from.Alias.Text != "" && !dialect.Profile.Has(quirk.IgnoresTableAlias) {
		return from.Alias.Text
	}
	return from.Table.Name.Text
}

// through is the scope that a subquery offers to the SELECT that reads it as from.
func (s *scope) through(sub *sql.Select, from *sql.Source) (*scope, error) {
	b := &binder{scope: s}
	if sub.Distinct || sub.GroupBy != nil && s.grouped || sub.Having != nil || sub.OrderBy != nil || sub.Limit != nil || sub.Offset != 0 {
		b.fail(reason.UnsupportedQuery.Errorf("a subquery may only project, filter and group once; query the table itself"))
	}
	next := &scope{dialect: s.dialect, table: s.table, name: qualifier(from, s.dialect), grouped: s.grouped || sub.GroupBy != nil, substituted: s.substituted}
	if sub.GroupBy != nil {
		groups, err := s.bind(sub)
		b.fail(err)
		if err == nil && slices.ContainsFunc(groups.Keys, s.isMultiValue) {
			b.fail(reason.MultiValue.Errorf("a subquery that is grouped by a multi-value column has a row in several groups"))
		}
	}
	next.filter = sql.Apply(sql.And, s.filter, b.where(sub.Where))
	for _, item := range sub.Items {
		switch e := item.Expr.(type) {
		case *sql.Star:
			*s.substituted += len(s.columns)
			if *s.substituted > maxSubstituted {
				return nil, errTooLarge
			}
			next.columns = append(next.columns, s.columns...)
			next.all = s.all
			continue
		case *sql.Column:
			if item.Alias.Text == "" {
				item.Alias = e.Name
			}
		}
		item.Expr = b.resolve(item.Expr, nil)
		if sub.GroupBy == nil {
			b.withoutAggregate("a subquery with no GROUP BY", item.Expr)
		}
		next.columns = append(next.columns, item)
	}
	if from.Columns != nil && (next.all || len(from.Columns) != len(next.columns)) {
		b.fail(reason.UnsupportedQuery.Errorf("the list of columns does not name each of a subquery's outputs"))
		return nil, b.err
	}
	for i, name := range from.Columns {
		next.columns[i].Alias = name
	}
	next.columnNames = namesOf(next.columns, s.dialect.IgnoresCase)
	return next, b.err
}

func (s *scope) sameName(a, b string) bool {
	return a == b || s.dialect.IgnoresCase && strings.EqualFold(a, b)
}

// column resolves a name. With an error it gives the name back.
func (s *scope) column(c *sql.Column) (sql.Expr, error) {
	if len(c.Qualifier) > 1 || len(c.Qualifier) == 1 && !s.sameName(c.Qualifier[0].Text, s.name) {
		return c, reason.UnknownColumn.Errorf("%v is not a column of %s", c, s.name)
	}
	found := s.columnNames.find(c.Name.Text)
	found = slices.Clip(found[:min(len(found), 2)]) // two are enough to be ambiguous
	if field, ok := s.table.Schema.Field(c.Name.Text); ok && s.all && s.sameName(field.Name, c.Name.Text) {
		found = append(found, sql.Col(field.Name))
	}
	switch len(found) {
	case 0:
		return c, reason.UnknownColumn.Errorf("table %s has no column %s", s.table.Name, c.Name.Text)
	case 1:
		return found[0], nil
	}
	return c, reason.UnsupportedQuery.Errorf("%v is ambiguous", c)
}

// Columns lists the table's columns that bound expressions read, each once.
func Columns(exprs ...sql.Expr) []string {
	var names []string
	seen := map[string]bool{pinot.SegmentName.Name.Text: true}
	for _, e := range exprs {
		sql.Find(e, func(e sql.Expr) bool {
			if column, ok := e.(*sql.Column); ok && !seen[column.Name.Text] {
				seen[column.Name.Text] = true
				names = append(names, column.Name.Text)
			}
			return false
		})
	}
	return names
}
