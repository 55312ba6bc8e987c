package aggregate

import (
	"decant/internal/pinot"
	"decant/internal/sql"
)

// Spread says which of its groups a row is in, when a view is grouped by a multi-value column.
// Such a view keeps each state that notices repeats once for each Spread. The names are stored in the catalog.
type Spread string

// The ways to spread a row. With the tags a, a and b, it is in these groups:
const (
	EachValue      Spread = ""          // a twice and b once, as in GROUP BY
	OneValue       Spread = "_one"      // just one of them, so that groups add up to a total
	DistinctValues Spread = "_distinct" // a once and b once, as under a filter for either
)

// ArrayKey is the multi-value column that a view is grouped by. The zero ArrayKey is none.
type ArrayKey struct {
	Column string
	Type   pinot.DataType
}

// Spreads lists the ways besides EachValue in which Pinot can spread the column's rows.
// It is empty for a column that cannot be a view's key.
func (k ArrayKey) Spreads() []Spread {
	switch k.Type {
	case pinot.String, pinot.Int:
		return []Spread{OneValue, DistinctValues}
	case pinot.Long, pinot.Float, pinot.Double:
		return []Spread{OneValue}
	}
	return nil
}

// Is reports whether an expression is the column.
func (k ArrayKey) Is(e sql.Expr) bool {
	column, ok := e.(*sql.Column)
	return ok && k.Column != "" && column.Name.Text == k.Column
}

// Under is what to group by in the place of the column.
func (k ArrayKey) Under(spread Spread) sql.Expr {
	column := sql.Col(k.Column)
	switch {
	case spread == OneValue && k.Type == pinot.String:
		return sql.Fn("arraySliceString", column, sql.Int(0), sql.Int(1))
	case spread == OneValue:
		return sql.Fn("arrayMin", column)
	case spread == DistinctValues && k.Type == pinot.String:
		return sql.Fn("arrayDistinctString", column)
	case spread == DistinctValues:
		return sql.Fn("arrayDistinctInt", column)
	}
	return column
}

// AsValues has the multi-stage engine take an array value by value, as the other engine does unasked.
func AsValues(array sql.Expr) sql.Expr { return sql.Fn("ARRAY_TO_MV", array) }

// WithoutAsValues undoes AsValues, and gives any other expression as it is.
func WithoutAsValues(e sql.Expr) sql.Expr {
	call, ok := e.(*sql.Call)
	if ok && len(call.Args) == 1 && call.Func() == "arraytomv" {
		return call.Args[0]
	}
	return e
}
