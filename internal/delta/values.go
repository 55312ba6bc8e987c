package delta

import (
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// Values is a set of whole numbers or of texts, and may hold a null.
type Values map[pinot.Value]bool

var null pinot.Value

// Add puts a value in the set. A time goes in as its milliseconds.
func (s Values) Add(v pinot.Value) { s[plain(v)] = true }

// Has reports whether the set holds a value.
func (s Values) Has(v pinot.Value) bool { return s[plain(v)] }

func plain(v pinot.Value) pinot.Value {
	if v.Kind() == pinot.TimeKind {
		return pinot.Whole(v.Int())
	}
	return v
}

// Batches divides a set with no null into sets of at most a size, in the order of the values.
func (s Values) Batches(size int) []Values {
	var batches []Values
	for some := range slices.Chunk(s.sorted(), size) {
		batch := make(Values, len(some))
		for _, v := range some {
			batch[v] = true
		}
		batches = append(batches, batch)
	}
	return batches
}

func (s Values) sorted() []pinot.Value { return slices.SortedFunc(maps.Keys(s), pinot.Value.Compare) }

func (s Values) within(other Values) bool {
	for v := range s {
		if !other[v] {
			return false
		}
	}
	return true
}

// Fitting leaves out the numbers that a column of a type cannot hold, which the single-stage engine would refuse.
func (s Values) Fitting(t pinot.DataType) Values {
	if t != pinot.Int {
		return s
	}
	fitting := maps.Clone(s)
	maps.DeleteFunc(fitting, func(v pinot.Value, _ bool) bool { return v.Int() < math.MinInt32 || v.Int() > math.MaxInt32 })
	return fitting
}

// Writable reports whether In can be given the set. Some texts do not come through a literal as
// they are: Pinot halves pairs of quotes once more.
func (s Values) Writable() bool {
	for v := range s {
		t := v.Text()
		odd := func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }
		if v.IsNull() || strings.Contains(t, "''") || strings.ContainsFunc(t, odd) {
			return false
		}
	}
	return true
}

// In tests an expression for the values of a Writable set.
func (s Values) In(e sql.Expr) sql.Expr {
	if len(s) == 0 {
		return sql.Apply(sql.Eq, sql.Int(0), sql.Int(1))
	}
	args := []sql.Expr{e}
	for _, v := range s.sorted() {
		if v.Kind() == pinot.TextKind {
			args = append(args, sql.Str(v.Text()))
		} else {
			args = append(args, sql.Int(v.Int()))
		}
	}
	return sql.Apply(sql.In, args...)
}
