package memory

import (
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/sql"
)

// Where Pinot's null handling is sound, a part holds a key's null as a value of its own, and each twin
// apart from the others. A query without null handling reads that value as the column's default.

// defaultsOf gives what each of a view's fields reads as where it is null.
func defaultsOf(view *catalog.View, fields []field) []pinot.Value {
	schema := &view.Storage.Schema
	defaults := make([]pinot.Value, len(fields))
	for i, f := range fields {
		stored, _ := schema.Field(f.name)
		defaults[i], _ = schema.Default(stored) // Decant wrote it
	}
	return defaults
}

// nullAs gives the value that the query reads in the place of a column's null. It is NULL with null handling.
func (c *compiler) nullAs(column int) pinot.Value {
	if c.mode.Nulls || c.defaults == nil {
		return pinot.Value{}
	}
	return c.defaults[column]
}

func orElse(v, otherwise pinot.Value) pinot.Value {
	if v.IsNull() {
		return otherwise
	}
	return v
}

// heedingNulls completes a comparison of a column with values, and negates it if need be.
func (c *compiler) heedingNulls(f *filter, negated bool) *filter {
	test := f.test
	nullPasses := !c.nullAs(f.column).IsNull() && test(c.nullAs(f.column))
	f.test = func(v pinot.Value) bool { return v.IsNull() && nullPasses || !v.IsNull() && test(v) }
	if nullPasses && f.equals != nil {
		f.equals = append(f.equals, pinot.Value{})
	}
	f.negated = negated
	if negated && c.mode.Nulls {
		return &filter{terms: []*filter{f, oneOf(f.column, []pinot.Value{{}}).not()}}
	}
	return f
}

// nullTest compiles IS NULL or IS NOT NULL of a key column.
func (c *compiler) nullTest(e *sql.Operation) (*filter, bool) {
	column, t := c.keyColumn(e.Args[0])
	if t == "" || c.mode.Nulls && c.mode.CountsNulls { // that engine then takes no column for nullable
		return nil, false
	}
	c.testsNulls = true
	f := oneOf(column, []pinot.Value{{}})
	f.negated = e.Op == sql.IsNotNull
	return f, true
}

// negates reports whether Pinot runs a part of a filter as a NOT, whose nulls depend on the segment.
func negates(filter sql.Expr) bool {
	return sql.Find(filter, func(e sql.Expr) bool {
		operation, ok := e.(*sql.Operation)
		return ok && (operation.Op == sql.Not || operation.Op == sql.NotLike || operation.Op == sql.NotBetween)
	}) != nil
}

// behind counts, for each of a part's rows, the base rows behind a state. With null handling it is zero where the state is null.
func (c *cursor) behind(part *Part, r *read) []float64 {
	counts := part.columns[r.rows].numbers
	nullRows := part.columns[r.columns[0]].nullRows
	if !c.skipsNulls || len(nullRows) == 0 {
		return counts
	}
	counts = slices.Clone(counts)
	for _, row := range nullRows {
		counts[row] = 0
	}
	return counts
}

// checkNullCounts fails if a selected row stands for a null that the view took for a value.
func (c *cursor) checkNullCounts(part *Part) error {
	for _, column := range c.nullCounts {
		counts := part.columns[column].numbers
		if slices.ContainsFunc(c.rows, func(row int32) bool { return counts[row] > 0 }) {
			return merge.ErrMetNulls
		}
	}
	return nil
}
