package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/sql"
)

// constant is rows that are to be written into a query. Each value goes as text, and is cast as the
// query runs. The planner would cut a TIMESTAMP to the second, and has no literal for NaN or -0.0.
type constant struct {
	schema pinot.DataSchema
	// columns holds each column's texts. A null is nil.
	columns [][]*sql.Literal
	rows    int
	hasNull bool
}

// castsTo gives the casts that make a value of its text, and a text that each type can be made of.
var castsTo = map[pinot.DataType]struct {
	casts  []string
	filler string
}{
	pinot.Int:       {[]string{"INTEGER"}, "0"},
	pinot.Long:      {[]string{"BIGINT"}, "0"},
	pinot.Double:    {[]string{"DOUBLE"}, "0"},
	pinot.Boolean:   {[]string{"BOOLEAN"}, "false"},
	pinot.Timestamp: {[]string{"BIGINT", "TIMESTAMP"}, "0"},
	pinot.String:    {[]string{"VARCHAR"}, "0"},
}

// sortRows gives groups one order, whichever of their sources was read first. So the same
// query gives Pinot the same text, and ties in it fall the same way each time.
func sortRows(rows [][]merge.Cell) {
	slices.SortFunc(rows, func(a, b []merge.Cell) int {
		return slices.CompareFunc(a, b, func(x, y merge.Cell) int {
			if x.Value.IsNull() || y.Value.IsNull() {
				return cmp.Compare(x.Value.Kind(), y.Value.Kind())
			}
			return x.Value.Compare(y.Value)
		})
	})
}

func textOf(rows *Rows) (*constant, error) {
	c := &constant{schema: rows.Schema, columns: make([][]*sql.Literal, len(rows.Schema.Types)), rows: len(rows.Cells)}
	for i, t := range rows.Schema.Types {
		if castsTo[t].casts == nil {
			return nil, fmt.Errorf("has a column of type %s, which Pinot may compare in another way outside its table", t)
		}
		c.columns[i] = make([]*sql.Literal, c.rows)
		for j, row := range rows.Cells {
			value := row[i].Value
			switch {
			case value.IsNull():
				c.hasNull = true
			case strings.ContainsRune(value.Text(), 0):
				return nil, errors.New("has a text with a NUL")
			case t == pinot.String:
				c.columns[i][j] = sql.Str(value.Text())
			default:
				c.columns[i][j] = sql.Str(strings.Trim(string(value.AppendJSON(nil, t)), `"`))
			}
		}
	}
	return c, nil
}

// present is a column that is 1 in the rows that count.
var present = sql.Name("decant_present")

// over selects the typed columns from a source, given an expression for the text of each.
func (c *constant) over(source *sql.Source, text func(column int) sql.Expr) *sql.Select {
	s := &sql.Select{From: source}
	for i, t := range c.schema.Types {
		value := text(i)
		for _, name := range castsTo[t].casts {
			value = &sql.Cast{Value: value, Type: name}
		}
		s.Items = append(s.Items, sql.SelectItem{Expr: value, Alias: sql.Quote(c.schema.Names[i])})
	}
	return s
}

// listed selects from a VALUES of the rows, and of some more that are not present.
func (c *constant) listed(absent int) *sql.Select {
	list := &sql.Select{}
	for j := range c.rows + absent {
		row := []sql.Expr{sql.Int(1)}
		if j >= c.rows {
			row[0] = sql.Int(0)
		}
		for i, column := range c.columns {
			switch {
			case j >= c.rows:
				row = append(row, sql.Str(castsTo[c.schema.Types[i]].filler))
			case column[j] == nil:
				row = append(row, &sql.Literal{Kind: sql.NullLiteral})
			default:
				row = append(row, column[j])
			}
		}
		list.Values = append(list.Values, row)
	}
	source := &sql.Source{Query: list, Alias: sql.Name("decant_values"), Columns: []sql.Ident{present}}
	for i := range c.columns {
		source.Columns = append(source.Columns, sql.Name("decant_text"+strconv.Itoa(i)))
	}
	return c.over(source, func(column int) sql.Expr { return &sql.Column{Name: source.Columns[1+column]} })
}

func isPresent() sql.Expr { return sql.Apply(sql.Eq, &sql.Column{Name: present}, sql.Int(1)) }

// values adds two rows that a filter drops. So there may be no others, and the planner
// cannot draw conclusions from their number or their keys that it could not draw from the table.
func (c *constant) values() *sql.Select {
	s := c.listed(2)
	s.Where = isPresent()
	return s
}

// oneRow is for a block that the planner knew to have just one. It makes each column nullable,
// since the planner fails on a scalar subquery of one row that is not.
func (c *constant) oneRow() *sql.Select {
	s := c.listed(0)
	for i, item := range s.Items {
		s.Items[i].Expr = &sql.Case{Whens: []sql.When{{If: isPresent(), Then: item.Expr}}}
	}
	return s
}

// These part the values of a packed row, and the rows. They are Unicode's pictures of such characters.
const (
	betweenValues = "\u241f"
	betweenRows   = "\u241e"
)

// packable reports whether every value would survive being packed. Splitting a text may drop its empty parts.
func (c *constant) packable() bool {
	unfit := func(text *sql.Literal) bool {
		return text == nil || text.Text == "" || strings.ContainsAny(text.Text, betweenValues+betweenRows)
	}
	return !slices.ContainsFunc(c.columns, func(column []*sql.Literal) bool { return slices.ContainsFunc(column, unfit) })
}

// packed writes all the rows as one text, which is split as the query runs. It must be one array:
// Pinot 1.5.1 mixes up the columns of an UNNEST of several, if the query does not read them all.
func (c *constant) packed() *sql.Select {
	rows := make([]string, c.rows)
	values := make([]string, len(c.columns))
	for j := range rows {
		for i, column := range c.columns {
			values[i] = column[j].Text
		}
		rows[j] = strings.Join(values, betweenValues)
	}
	all := sql.Name("decant_rows")
	row := sql.Name("decant_row")
	text := &sql.Select{Values: [][]sql.Expr{{sql.Str(strings.Join(rows, betweenRows))}}}
	split := &sql.Unnest{Arrays: []sql.Expr{sql.Fn("stringToArray", &sql.Column{Name: all}, sql.Str(betweenRows))}}
	source := &sql.Source{Join: &sql.Join{
		Kind:  sql.CrossJoin,
		Left:  &sql.Source{Query: text, Alias: sql.Name("decant_packed"), Columns: []sql.Ident{all}},
		Right: &sql.Source{Unnest: split, Alias: sql.Name("decant_values"), Columns: []sql.Ident{row}},
	}}
	return c.over(source, func(column int) sql.Expr {
		return sql.Fn("splitPart", &sql.Column{Name: row}, sql.Str(betweenValues), sql.Int(int64(column)))
	})
}
