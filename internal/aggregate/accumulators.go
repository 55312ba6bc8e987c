package aggregate

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/shopspring/decimal"

	"decant/internal/pinot"
)

// number reads any primitive as the double that Pinot would aggregate.
func number(v pinot.Value) (float64, error) {
	kind := v.Kind()
	if kind == pinot.TextKind || kind == pinot.DecimalKind {
		return 0, fmt.Errorf("%v is not a primitive number", v)
	}
	return v.Float(), nil
}

// Spoiled says why an Accumulator has met input from which only Pinot can tell the
// aggregate's value, or gives nil. Its Cells then mean nothing.
func Spoiled(a Accumulator) error {
	if state, ok := a.(interface{ spoiled() error }); ok {
		return state.spoiled()
	}
	return nil
}

// Unstorable reports whether an Accumulator's Cells mean nothing, because it is Spoiled or has outgrown MaxStateBytes.
func Unstorable(a Accumulator) bool {
	state, limited := a.(interface{ tooLarge() bool })
	return Spoiled(a) != nil || limited && state.tooLarge()
}

// HoldsNull reports whether an Accumulator has met no value, so that an aggregate of it may be NULL.
func HoldsNull(a Accumulator) bool {
	if state, ok := a.(interface{ empty() bool }); ok {
		return state.empty()
	}
	return slices.ContainsFunc(a.Cells(), pinot.Value.IsNull)
}

// Merge adds one Accumulator to another of the same stored State.
func Merge(into, from Accumulator) error {
	if source, ok := from.(interface{ mergeInto(Accumulator) error }); ok {
		return source.mergeInto(into)
	}
	return into.Add(from.Cells())
}

// Total is an Accumulator of one number, which it can also take without a cell around it.
type Total interface{ AddNumber(float64) }

type count struct{ n int64 }

// Counted is the number in an Accumulator of Rows or Count.
func Counted(a Accumulator) int64 { return a.(*count).n }

func (c *count) AddNumber(f float64) { c.n += int64(f) }

func (c *count) Add(cells []pinot.Value) error {
	c.n += cells[0].Int()
	return nil
}

func (c *count) Cells() []pinot.Value { return []pinot.Value{pinot.Whole(c.n)} }

// sum is NULL until it has met a value.
type sum struct {
	total float64
	seen  bool
}

func (s *sum) Add(cells []pinot.Value) error {
	f, err := number(cells[0])
	if !cells[0].IsNull() {
		s.AddNumber(f)
	}
	return err
}

func (s *sum) AddNumber(f float64) {
	s.total += f
	s.seen = true
}

func (s *sum) Cells() []pinot.Value {
	if !s.seen {
		return []pinot.Value{{}}
	}
	return []pinot.Value{pinot.Real(s.total)}
}

// extremum keeps the least value if sign is negative, else the greatest.
type extremum struct {
	sign int
	best pinot.Value
}

func (e *extremum) Add(cells []pinot.Value) error {
	v := cells[0]
	if v.Kind() == pinot.WholeKind || v.Kind() == pinot.TimeKind {
		v = pinot.Real(v.Float())
	}
	switch {
	case v.IsNull() || e.best == notANumber:
	case v == notANumber:
		e.best = v
	case !e.best.IsNull() && e.best.Kind() != v.Kind():
		return fmt.Errorf("%v and %v are of different types", e.best, v)
	case e.best.IsNull() || v.Compare(e.best)*e.sign > 0:
		e.best = v
	}
	return nil
}

var (
	notANumber  = pinot.Real(math.NaN())
	errExtremum = errors.New("the minimum or maximum of a NaN depends on the order of rows")
	errMoments  = errors.New("the variance of values that are not finite cannot be merged")
)

func (e *extremum) spoiled() error {
	if e.best == notANumber {
		return errExtremum
	}
	return nil
}

func (e *extremum) Cells() []pinot.Value { return []pinot.Value{e.best} }

// decimalSum keeps the scale, which shows in Pinot's answer as trailing zeros.
type decimalSum struct {
	total decimal.Decimal
	seen  bool
}

func (s *decimalSum) Add(cells []pinot.Value) error {
	if cells[0].IsNull() {
		return nil
	}
	d, err := decimal.NewFromString(cells[0].Text())
	s.total = s.total.Add(d)
	s.seen = true
	return err
}

func (s *decimalSum) Cells() []pinot.Value {
	if !s.seen {
		return []pinot.Value{{}}
	}
	return []pinot.Value{pinot.Text(plain(s.total))}
}

// plain prints a decimal with all of its scale, and no exponent.
func plain(d decimal.Decimal) string { return d.StringFixed(max(0, -d.Exponent())) }

// moments holds the count, the sum and the sum of squares. The sums are exact
// decimals, so that Pinot can add them up and a variance taken from them does not
// suffer the cancellation that it would in doubles.
type moments struct {
	n            count
	sum, squares decimalSum
	notFinite    bool
}

// notFinite takes the place of sums that no decimal can hold.
var notFinite = pinot.Text("NaN")

// powerSums turns a count, a sum and a population variance into moments.
func powerSums(cells []pinot.Value) ([]pinot.Value, error) {
	n := cells[0].Int()
	if n == 0 || cells[1].IsNull() {
		return make([]pinot.Value, 3), nil
	}
	mean := cells[1].Float() / float64(n)
	variance := cells[2].Float()
	check := mean + variance
	if math.IsNaN(check) || math.IsInf(check, 0) {
		return []pinot.Value{cells[0], notFinite, notFinite}, nil
	}
	m := decimal.NewFromFloat(mean)
	weight := decimal.NewFromInt(n)
	squares := decimal.NewFromFloat(variance).Add(m.Mul(m)).Mul(weight)
	return []pinot.Value{cells[0], pinot.Text(plain(m.Mul(weight))), pinot.Text(plain(squares))}, nil
}

func (m *moments) spoiled() error {
	if m.notFinite {
		return errMoments
	}
	return nil
}

func (m *moments) Add(cells []pinot.Value) error {
	if cells[1] == notFinite {
		m.notFinite = true
		return m.n.Add(cells)
	}
	return errors.Join(m.n.Add(cells), m.sum.Add(cells[1:]), m.squares.Add(cells[2:]))
}

func (m *moments) Cells() []pinot.Value {
	if m.notFinite {
		return []pinot.Value{m.n.Cells()[0], notFinite, notFinite}
	}
	return []pinot.Value{m.n.Cells()[0], m.sum.Cells()[0], m.squares.Cells()[0]}
}

// deviations is the sum of squared distances from the mean.
func (m *moments) deviations() float64 {
	scaled := m.squares.total.Mul(decimal.NewFromInt(m.n.n)).Sub(m.sum.total.Mul(m.sum.total))
	return scaled.InexactFloat64() / float64(m.n.n)
}

// folded is a kind that combines LONGs into one, which wraps around as Pinot's does.
func folded(noun, read, rollup string, neutral int64, combine func(a, b int64) int64, facts Facts) kind {
	return kind{
		noun: noun, cells: []Cell{{Type: pinot.Long, Neutral: strconv.FormatInt(neutral, 10), Wide: true}},
		read: each(read), rollup: each(rollup), facts: facts,
		accumulator: func(int) (Accumulator, error) { return &fold{combine: combine}, nil },
	}
}

func plus(a, b int64) int64     { return a + b }
func least(a, b int64) int64    { return min(a, b) }
func greatest(a, b int64) int64 { return max(a, b) }

// fold is NULL until it has met a value.
type fold struct {
	combine func(a, b int64) int64
	value   pinot.Value
}

func (f *fold) Add(cells []pinot.Value) error {
	switch {
	case cells[0].IsNull():
	case cells[0].Kind() != pinot.WholeKind:
		return fmt.Errorf("%v is not a whole number", cells[0])
	case f.value.IsNull():
		f.value = cells[0]
	default:
		f.value = pinot.Whole(f.combine(f.value.Int(), cells[0].Int()))
	}
	return nil
}

func (f *fold) Cells() []pinot.Value { return []pinot.Value{f.value} }
