// Package aggregate describes Pinot's aggregation functions in two tables. The
// table of kinds says how each mergeable state is read from rows, stored, rolled
// up and merged. The table of functions says which states a function needs, how it
// finishes from them, and what it gives for no rows. A third table has the reason
// for each function that is not served.
package aggregate

import (
	"strconv"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// State is what is kept about a group's rows so that it can be merged.
type State struct {
	Kind   Kind
	Arg    sql.Expr   // nil for Rows
	With   []sql.Expr // further arguments, such as the time of a last value
	Filter sql.Expr   // nil unless only some rows count
	Size   int        // of a sketch, or the number of a histogram's edges
	// MultiValue says that Arg is a multi-value column, all of whose values count.
	MultiValue bool
	Spread     Spread
}

// Key is equal for states that hold the same thing.
func (s State) Key() string {
	key := string(s.Kind) + string(s.Spread) + "/" + strconv.Itoa(s.Size) + "(" + sql.Canonical(s.Arg)
	for _, e := range s.With {
		key += ", " + sql.Canonical(e)
	}
	if s.MultiValue {
		key += "[]"
	}
	return key + ") " + sql.Canonical(s.Filter)
}

// Rows is the state that counts the rows behind s.
func (s State) Rows() State { return State{Kind: Rows, Filter: s.Filter, Spread: s.Spread} }

// Cell is one of the columns in which a state is stored.
type Cell struct {
	Type pinot.DataType
	// Neutral is what the column reads as for a group with no value. Rolling it up
	// changes nothing.
	Neutral string
	// Wide says that the column has whole numbers which a double cannot hold.
	Wide bool
}

// An Accumulator merges one state of one group.
type Accumulator interface {
	// Add merges the cells that Pinot gave for the state's Rollup expressions.
	Add(cells []pinot.Value) error
	// Cells gives the state as it is stored.
	Cells() []pinot.Value
}

// Binary is the Accumulator of a state that is stored as BYTES, which it can also take without hex.
type Binary interface{ Merge(stored []byte) error }

// Collector is the Accumulator of a kind that is read ByValue.
type Collector interface {
	// Collect adds a value that some rows have.
	Collect(v pinot.Value, t pinot.DataType, rows int64)
	// Footprint is about the memory that the state takes. It never falls.
	Footprint() int
}

// Read computes the state of arg from plain rows. It leaves the Filter to the caller.
func (s State) Read(arg sql.Expr) []sql.Expr {
	if s.Kind == Rows {
		arg = &sql.Star{}
	}
	cells := kinds[s.Kind].read(append([]sql.Expr{arg}, s.With...), s.Size)
	if s.MultiValue && kinds[s.Kind].hasMultiValueForm {
		cells[0].(*sql.Call).Name += "MV"
	}
	return cells
}

// Adapt turns the cells that Read gave into the form that an Accumulator adds.
func (s State) Adapt(cells []pinot.Value) ([]pinot.Value, error) {
	adapt := kinds[s.Kind].adapt
	if adapt != nil {
		return adapt(cells)
	}
	return cells, nil
}

// Rollup merges the states that are stored in columns. For an Opaque kind it is the column
// itself, which the caller must group by.
func (s State) Rollup(columns []sql.Expr) []sql.Expr {
	if s.Kind.Facts().Opaque {
		return columns
	}
	return kinds[s.Kind].rollup(columns, s.Size)
}

// New makes an empty Accumulator.
func (s State) New() (Accumulator, error) { return kinds[s.Kind].accumulator(s.Size) }
