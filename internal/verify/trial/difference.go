package trial

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

// Verdict says how two answers compare.
type Verdict string

// The verdicts.
const (
	Same      Verdict = "same"
	Reordered Verdict = "reordered"
	// Approximate says that they differ only in columns that Pinot itself computes approximately, such as a t-digest's percentile.
	Approximate Verdict = "approximate"
	Different   Verdict = "different"
)

// Difference is how two answers differ.
type Difference struct {
	Verdict Verdict `json:"verdict"`
	// Schemas, if it is set, says how the columns differ. The rows are then not compared.
	Schemas string `json:"schemas,omitempty"`
	// Unmatched counts the rows that only one answer has. Rows are the first of those, with like ones side by side.
	Unmatched int   `json:"unmatched"`
	Rows      []Row `json:"rows"`
}

// Row is one that only one answer has.
type Row struct {
	FromViews bool  `json:"fromViews"`
	Cells     []any `json:"cells"`
}

const mostRows = 40

// compare takes a test for the columns whose right values may differ by more than rounding.
func compare(views, base *answers.Reply, approximate func(column int) bool) Difference {
	ours, theirs := views.ResultTable, base.ResultTable
	if len(ours.Rows)+len(theirs.Rows) > 0 && fmt.Sprint(ours.DataSchema) != fmt.Sprint(theirs.DataSchema) {
		return Difference{Verdict: Different, Schemas: fmt.Sprintf("the views give the columns %v, and the base table %v", ours.DataSchema, theirs.DataSchema)}
	}
	strict, loose := matcherFor(theirs.DataSchema.ColumnDataTypes, func(int) bool { return false }), matcherFor(theirs.DataSchema.ColumnDataTypes, approximate)
	if slices.EqualFunc(ours.Rows, theirs.Rows, strict.SameRow) {
		return Difference{Verdict: Same}
	}
	d := Difference{Verdict: Different, Rows: loose.unmatched(ours.Rows, theirs.Rows)}
	if len(d.Rows) == 0 {
		d = Difference{Verdict: Approximate, Rows: strict.unmatched(ours.Rows, theirs.Rows)}
	}
	if len(d.Rows) == 0 {
		return Difference{Verdict: Reordered}
	}
	d.Unmatched, d.Rows = len(d.Rows), d.Rows[:min(len(d.Rows), mostRows)]
	return d
}

// matcher pairs the rows of two answers.
type matcher struct {
	answers.Tolerance
	// order has the exact columns first, since numbers that are nearly equal may sort either way.
	order []int
}

func matcherFor(types []string, approximate func(column int) bool) matcher {
	m := matcher{Tolerance: answers.Tolerance{Relative: map[int]float64{}, Absolute: map[int]float64{}}}
	var inexact []int
	for i, name := range types {
		floating := name == string(pinot.Float) || name == string(pinot.Double)
		switch {
		case floating && approximate(i):
			m.Relative[i], m.Absolute[i] = 1, math.MaxFloat64
		case name == string(pinot.Float): // which some Javas print with a digit too many
			m.Relative[i] = 1e-6
		}
		if floating {
			inexact = append(inexact, i)
		} else {
			m.order = append(m.order, i)
		}
	}
	m.order = append(m.order, inexact...)
	return m
}

// unmatched walks through both answers in sorted order.
func (m matcher) unmatched(views, base [][]any) (rows []Row) {
	views, base = slices.SortedFunc(slices.Values(views), m.compareRows), slices.SortedFunc(slices.Values(base), m.compareRows)
	for len(views) > 0 || len(base) > 0 {
		switch {
		case len(views) > 0 && len(base) > 0 && m.SameRow(views[0], base[0]):
			views, base = views[1:], base[1:]
		case len(base) == 0 || len(views) > 0 && m.compareRows(views[0], base[0]) <= 0:
			rows, views = append(rows, Row{true, views[0]}), views[1:]
		default:
			rows, base = append(rows, Row{false, base[0]}), base[1:]
		}
	}
	return rows
}

func (m matcher) compareRows(a, b []any) int {
	for _, i := range m.order {
		if order := compareCells(a[i], b[i]); order != 0 {
			return order
		}
	}
	return 0
}

// compareCells puts numbers in order, and all else after them.
func compareCells(a, b any) int {
	value := func(cell any) float64 {
		number, _ := cell.(json.Number)
		f, err := number.Float64()
		if err != nil {
			return math.Inf(1)
		}
		return f
	}
	if order := cmp.Compare(value(a), value(b)); order != 0 {
		return order
	}
	return cmp.Compare(fmt.Sprintf("%#v", a), fmt.Sprintf("%#v", b)) // large whole numbers share a double
}
