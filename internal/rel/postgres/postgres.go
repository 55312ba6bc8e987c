// Package postgres translates PostgreSQL's ordinary spellings into Pinot's, in views' definitions and in
// queries that name views. A query on base tables alone never comes here.
//
// It changes only what Pinot refuses, or takes for something that nobody means, as when the
// single-stage engine reads INTERVAL '7' DAY as the number 7. What Pinot gives a meaning of its own, such
// as CAST(x AS FLOAT) or ROUND(x, 10), keeps that meaning. The result runs on both engines, and a second
// translation leaves it as it is.
//
// Pinot stores times as timestamps, as numbers or as text, so the translation follows the types of
// expressions as far as it needs to. Calendar arithmetic is in UTC, as Pinot's is.
package postgres

import (
	"fmt"
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
)

// Fields gives the columns of a table or a view, or none if they are not known.
type Fields func(sql.TableName) []pinot.Field

// Translation is a query in Pinot's dialect.
type Translation struct {
	Query *sql.Select
	// Warnings name the spellings that were left, and that mean something else in PostgreSQL.
	Warnings []string
}

// Translate restates a query for Pinot. It fails for a spelling that has no translation.
func Translate(query *sql.Select, fields Fields) (*Translation, error) {
	t := &translator{fields: fields}
	t.Query = sql.Walk(query, sql.Visitor{}) // a copy, whose SELECTs are changed in place
	t.query(t.Query, scope{})
	return &t.Translation, t.err
}

type translator struct {
	Translation
	fields Fields
	err    error // the first
}

func (t *translator) fail(format string, args ...any) {
	if t.err == nil {
		t.err = fmt.Errorf(format, args...)
	}
}

// value is a translated expression, and what is known of its values.
type value struct {
	sql.Expr
	// of is the type, or nothing. Of whole and of fractional numbers, only the kind is sure.
	of pinot.DataType
	// clock says how a number or a text holds a time, if it is known to.
	clock *timeexpr.Column
	// moved marks a time that the translation has computed, in epoch milliseconds or as a TIMESTAMP.
	moved bool
}

// column is a name that an expression may use.
type column struct {
	table, name string
	value       // with no expression
}

// scope is the names at some place in a query. Later ones hide earlier ones.
type scope struct {
	columns []column
	with    map[string][]column // by lower-case name
}

func (s scope) plus(columns []column) scope {
	s.columns = slices.Concat(s.columns, columns)
	return s
}

func (s scope) find(c *sql.Column) (value, bool) {
	for _, known := range slices.Backward(s.columns) {
		if strings.EqualFold(known.name, c.Name.Text) && qualifies(c.Qualifier, known.table) {
			known.Expr = c
			return known.value, true
		}
	}
	return value{Expr: c}, false
}

func qualifies(qualifier []sql.Ident, table string) bool {
	return qualifier == nil || strings.EqualFold(qualifier[len(qualifier)-1].Text, table)
}

// query translates a query in place, and gives its outputs.
func (t *translator) query(s *sql.Select, in scope) (outputs []column) {
	for _, table := range s.With {
		with := map[string][]column{strings.ToLower(table.Name.Text): renamed(t.query(table.Query, in), table.Columns)}
		for name, columns := range in.with {
			if with[name] == nil {
				with[name] = columns
			}
		}
		in.with = with
	}
	switch {
	case s.Set != nil:
		for _, operand := range slices.Backward(s.Set.Operands) {
			outputs = t.query(operand, in)
		}
	case s.Nested != nil:
		outputs = t.query(s.Nested, in)
	case s.Values != nil:
		for _, row := range s.Values {
			t.all(row, in)
		}
	default:
		sources := t.source(s.From, in)
		in = in.plus(sources)
		outputs = t.block(s, in, sources)
	}
	for i, item := range s.OrderBy {
		s.OrderBy[i].Expr = t.expr(item.Expr, in.plus(outputs)).Expr
	}
	return outputs
}

// block translates the clauses of a SELECT, whose FROM has given some columns.
func (t *translator) block(s *sql.Select, in scope, sources []column) (outputs []column) {
	referToCasts(s)
	for i, item := range s.Items {
		if star, ok := item.Expr.(*sql.Star); ok {
			outputs = append(outputs, slices.DeleteFunc(slices.Clone(sources), func(c column) bool { return !qualifies(star.Qualifier, c.table) })...)
			continue
		}
		name := item.Alias
		if name.Text == "" {
			name = columnName(item.Expr)
		}
		translated := t.expr(item.Expr, in)
		s.Items[i].Expr = translated.Expr
		if _, wasCast := item.Expr.(*sql.Cast); wasCast {
			s.Items[i].Alias = name
		}
		outputs = append(outputs, column{name: name.Text, value: translated})
	}
	s.Where = t.expr(s.Where, in).Expr
	grouped := scope{columns: outputs, with: in.with}.plus(in.columns) // a column hides an alias here
	t.all(s.GroupBy, grouped)
	s.Having = t.expr(s.Having, grouped).Expr
	s.Qualify = t.expr(s.Qualify, grouped).Expr
	for _, named := range s.Windows {
		t.window(named.Window, in)
	}
	return outputs
}

// referToCasts has GROUP BY and ORDER BY refer to the outputs such as ts::date, and not repeat them. Such an
// output has the name of its column, so the single-stage engine would apply the cast to its own result.
func referToCasts(s *sql.Select) {
	for position, item := range s.Items {
		name := columnName(item.Expr)
		if _, isCast := item.Expr.(*sql.Cast); !isCast || name.Text == "" || item.Alias.Text != "" && !strings.EqualFold(item.Alias.Text, name.Text) {
			continue
		}
		for i, key := range s.GroupBy {
			if key.String() == item.Expr.String() {
				s.GroupBy[i] = sql.Int(int64(position + 1))
			}
		}
		for i, key := range s.OrderBy {
			if key.Expr.String() == item.Expr.String() {
				s.OrderBy[i].Expr = &sql.Column{Name: name}
			}
		}
	}
}

// columnName is what PostgreSQL calls an output that is a column, cast with :: or not.
func columnName(e sql.Expr) sql.Ident {
	switch e := e.(type) {
	case *sql.Column:
		return e.Name
	case *sql.Cast:
		if e.Shorthand {
			return columnName(e.Value)
		}
	}
	return sql.Ident{}
}

// window leaves the frame alone, since Pinot has no other way to say what an INTERVAL says there.
func (t *translator) window(w *sql.Window, in scope) {
	t.all(w.PartitionBy, in)
	for i, item := range w.OrderBy {
		w.OrderBy[i].Expr = t.expr(item.Expr, in).Expr
	}
}

func (t *translator) all(exprs []sql.Expr, in scope) {
	for i, e := range exprs {
		exprs[i] = t.expr(e, in).Expr
	}
}

// source translates what FROM names, and gives its columns.
func (t *translator) source(s *sql.Source, in scope) (columns []column) {
	switch {
	case s == nil:
		return nil
	case s.Join != nil:
		columns = t.source(s.Join.Left, in)
		columns = append(columns, t.source(s.Join.Right, in.plus(columns))...)
		s.Join.On = t.expr(s.Join.On, in.plus(columns)).Expr
		s.Join.Match = t.expr(s.Join.Match, in.plus(columns)).Expr
		return columns
	case s.Query != nil:
		columns = t.query(s.Query, in)
	case s.Unnest != nil:
		t.all(s.Unnest.Arrays, in)
	case s.Pivot != nil:
		t.source(s.Pivot.Input, in)
	default:
		columns = t.table(s.Table, in)
	}
	columns = renamed(columns, s.Columns)
	for i := range columns {
		columns[i].table = s.Name().Text
	}
	return columns
}

func (t *translator) table(name sql.TableName, in scope) (columns []column) {
	if common, defined := in.with[strings.ToLower(name.Name.Text)]; defined && name.Database.Text == "" {
		return common
	}
	for _, field := range t.fields(name) {
		known := column{name: field.Name, value: value{of: field.Type}}
		if clock, err := timeexpr.ColumnOf(field); err == nil && field.Type != pinot.Timestamp {
			known.clock = &clock
		}
		columns = append(columns, known)
	}
	return columns
}

// renamed copies columns, and gives the first of them new names.
func renamed(columns []column, names []sql.Ident) []column {
	columns = slices.Clone(columns)
	for i := range min(len(columns), len(names)) {
		columns[i].name = names[i].Text
	}
	return columns
}
