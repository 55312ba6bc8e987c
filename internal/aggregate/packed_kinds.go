package aggregate

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// The kinds in this file are stored packed.

func extremeText(noun, function string, sign int) kind {
	facts := Facts{IgnoresRepeats: true, FailsOnNoRows: true, FailsOnEmptyGroup: true, NeedsRows: true}
	return packedKind(noun, each(function), facts, func() Accumulator { return &extremum{sign: sign} })
}

// valueWithTime keeps the value of the earliest row if sign is negative, else that of the latest.
func valueWithTime(function, timeFunction string, sign float64) kind {
	read := func(operands []sql.Expr, _ int) []sql.Expr {
		return []sql.Expr{sql.Fn(function, operands...), sql.Fn(timeFunction, operands[1])}
	}
	return packedKind("a value and its time", read, Facts{BreaksTies: true}, func() Accumulator { return &timedValue{sign: sign} })
}

// timedValue has as its cells a value, its time, and whether another value has that time too. The
// time is a double. Two times that it cannot tell apart count as a tie, which errs on the safe side.
type timedValue struct {
	sign        float64
	value, time pinot.Value
	tied        bool
}

func (t *timedValue) Add(cells []pinot.Value) error {
	if len(cells) < 2 {
		return errCutShort
	}
	time, err := number(cells[1])
	if err != nil || cells[1].IsNull() {
		return err
	}
	time = math.Trunc(time) // Pinot reads it as a LONG
	tied := len(cells) > 2 && cells[2] == pinot.Bool(true)
	lead := (time - t.time.Float()) * t.sign
	switch {
	case t.time.IsNull() || lead > 0:
		t.value = cells[0]
		t.time = pinot.Real(time)
		t.tied = tied
	case lead < 0:
	default:
		t.tied = t.tied || tied || t.value != cells[0]
	}
	return nil
}

func (t *timedValue) Cells() []pinot.Value { return []pinot.Value{t.value, t.time, pinot.Bool(t.tied)} }

// withTimeStates reads the arguments of FIRSTWITHTIME or LASTWITHTIME.
func withTimeStates(m *Measure, args []sql.Expr, filter sql.Expr) ([]State, error) {
	if len(args) != 3 || !isLiteral(args[2]) {
		return nil, errors.New("it takes a value, a time and the name of a type")
	}
	t := pinot.DataType(strings.ToUpper(args[2].(*sql.Literal).Text))
	if !t.Numeric() && t != pinot.Boolean && t != pinot.String {
		return nil, fmt.Errorf("it cannot give a value of type %s", t)
	}
	m.function.result = t
	return []State{{Kind: m.function.needs[0], Arg: args[0], With: []sql.Expr{args[1], sql.Str(string(t))}, Filter: filter}}, nil
}

func untiedValue(m *Measure, states []Accumulator) (pinot.Value, error) {
	t := states[0].(*packed).inner.(*timedValue)
	switch {
	case t.tied:
		return pinot.Value{}, fmt.Errorf("rows with different values share the time that %v picks, so it depends on their order", m.Call)
	case t.time.IsNull():
		return pinot.Value{}, errNoValue(m)
	}
	return t.value, nil
}

// someValue gives the one cell of a packed state.
func someValue(m *Measure, states []Accumulator) (pinot.Value, error) {
	value := unpacked(states[0])[0]
	if value.IsNull() {
		return value, errNoValue(m)
	}
	return value, nil
}

func errNoValue(m *Measure) error {
	return fmt.Errorf("%s of no rows is an error, a null or a placeholder, by engine", strings.ToUpper(m.Call.Name))
}

// vectorOf is a kind that adds up arrays, position by position.
func vectorOf(noun string, read reading, agreement Agreement) kind {
	facts := Facts{IgnoresType: true, FailsOnNoRows: true, FailsOnEmptyGroup: true, NeedsRows: true, Agreement: agreement}
	return packedKind(noun, read, facts, func() Accumulator { return &vector{} })
}

// vector is NULL until it has met an array.
type vector struct{ sums []pinot.Value }

func (v *vector) Add(cells []pinot.Value) error {
	if cells[0].Kind() != pinot.ArrayKind && !cells[0].IsNull() {
		return fmt.Errorf("%v is not an array", cells[0])
	}
	for i, element := range cells[0].Elements() {
		switch {
		case i == len(v.sums):
			v.sums = append(v.sums, element)
		case element.Kind() == pinot.WholeKind:
			v.sums[i] = pinot.Whole(v.sums[i].Int() + element.Int())
		default:
			v.sums[i] = pinot.Real(v.sums[i].Float() + element.Float())
		}
	}
	return nil
}

func (v *vector) Cells() []pinot.Value {
	if v.sums == nil {
		return []pinot.Value{{}}
	}
	return []pinot.Value{pinot.Array(v.sums)}
}

const mostBins = 1000

// histogramStates takes the bins as a range and a number, or as an array of edges.
func histogramStates(_ *Measure, args []sql.Expr, filter sql.Expr) ([]State, error) {
	parameters := args[1:]
	edges := 0
	if len(args) == 2 {
		parameters = sql.Children(args[1])
		edges = len(parameters)
	}
	texts, err := literalTexts(parameters)
	if err != nil {
		return nil, err
	}
	bins := edges - 1
	if len(args) == 4 {
		bins, _ = strconv.Atoi(texts[2]) // zero is refused below
	}
	if _, isArray := args[len(args)-1].(*sql.List); bins < 1 || bins > mostBins || edges > 0 && !isArray {
		return nil, fmt.Errorf("it takes a value and from 1 to %d bins", mostBins)
	}
	return []State{{Kind: Bins, Arg: args[0], With: parameters, Size: edges, Filter: filter}}, nil
}

// readHistogram is given the number of edges, or zero if the operands after the first are a range and a number of bins.
func readHistogram(operands []sql.Expr, edges int) []sql.Expr {
	if edges > 0 {
		operands = []sql.Expr{operands[0], &sql.List{Opener: "ARRAY[", Items: operands[1:]}}
	}
	return []sql.Expr{sql.Fn("HISTOGRAM", operands...)}
}
