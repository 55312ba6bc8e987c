package aggregate

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/sql"
)

// Mode is what the meaning of an aggregate depends on, beyond its text.
type Mode struct {
	Profile quirk.Profile
	Nulls   bool // null handling is on
	// CountsNulls says that COUNT(x) and AVG(x) count every row even so. The
	// multi-stage engine does that unless the schema declares nullable columns.
	CountsNulls bool
	HLLSize     int  // log2m where the call gives none
	Defining    bool // the call is in a view's definition
	// Spare are states that a view keeps although none of its calls needs them.
	Spare []State
}

// Measure is one call of an aggregation function.
type Measure struct {
	Call   *sql.Call
	States []State

	function   function
	mode       Mode
	size       int
	percentile float64
	rounding   []int
}

var numberedPercentile = regexp.MustCompile(`^(percentile(?:raw)?tdigest)(\d+)$`)

// Is reports whether e calls an aggregation function that Decant can merge.
func Is(e sql.Expr) bool {
	call, ok := e.(*sql.Call)
	return ok && (functions[call.Func()].finish != nil || numberedPercentile.MatchString(call.Func()))
}

// SketchOf gives the kind of sketch that e makes of its first argument, or nothing. With raw
// set, e gives the sketch and not an estimate.
func SketchOf(e sql.Expr) (kind Kind, raw bool) {
	if !Is(e) || len(e.(*sql.Call).Args) == 0 {
		return "", false
	}
	name := e.(*sql.Call).Func()
	match := numberedPercentile.FindStringSubmatch(name)
	if match != nil {
		name = match[1]
	}
	f := functions[name]
	cells := f.needs[0].Cells()
	if len(cells) == 0 || cells[0].Type != pinot.Bytes {
		return "", false
	}
	return f.needs[0], f.raw
}

// Regrouped gives the call over a table's rows that equals outer, a call over the aggregates
// of a subquery's groups, or nil if there is none. A SUM of counts is a COUNT, for one.
func Regrouped(outer *sql.Call) *sql.Call {
	if len(outer.Args) != 1 || outer.Filter != nil || outer.Distinct {
		return nil
	}
	inner, ok := outer.Args[0].(*sql.Call)
	if !ok || inner.Distinct || functions[inner.Func()].regroupedBy != outer.Func() {
		return nil
	}
	return inner
}

// Parse reads a call for which Is holds.
func Parse(call *sql.Call, mode Mode) (*Measure, error) {
	m := &Measure{Call: call, mode: mode}
	arg, filter, err := m.readCall()
	if err != nil {
		return nil, reason.UnsupportedFunction.Errorf("%v: %v", call, err)
	}
	for _, kind := range m.function.needs {
		state := State{Kind: kind, Arg: arg, Filter: filter, Size: m.size}
		if kind == Count && m.countsRows(arg) {
			state = State{Kind: Rows, Filter: filter}
		}
		if _, err := state.New(); err != nil {
			return nil, reason.UnsupportedFunction.Errorf("%v: %v", call, err)
		}
		m.States = append(m.States, state)
		if kind == Theta { // thetaEstimate needs to know whether the rows lie in several segments
			m.States = append(m.States, State{Kind: HLL, Arg: pinot.SegmentName, Filter: filter, Size: 5})
		}
	}
	return m, nil
}

func (m *Measure) readCall() (arg, filter sql.Expr, err error) {
	name := m.Call.Func()
	args := m.Call.Args
	match := numberedPercentile.FindStringSubmatch(name)
	if match != nil && len(args) == 1 {
		name = match[1]
		args = []sql.Expr{args[0], sql.Str(match[2])}
	}
	if m.Call.Distinct && name == "count" {
		name = "distinctcount"
	} else if m.Call.Distinct {
		return nil, nil, errors.New("only COUNT takes DISTINCT")
	}
	m.function = functions[name]
	switch {
	case len(args) == 0 || m.function.finish == nil || len(args) > 1 && m.function.parameters == nil:
		return nil, nil, errors.New("wrong number of arguments")
	case m.function.raw && !m.mode.Defining:
		return nil, nil, errors.New("the bytes of a merged sketch may differ from Pinot's")
	}
	if _, star := args[0].(*sql.Star); star && name != "count" {
		return nil, nil, errors.New("only COUNT takes *")
	}
	if err := m.readParameters(args[1:]); err != nil {
		return nil, nil, err
	}
	if m.mode.Profile.Has(quirk.CaseBecomesFilter) {
		return m.multiStageArgument(name, args[0])
	}
	return args[0], m.Call.Filter, nil
}

func (m *Measure) readParameters(args []sql.Expr) error {
	var texts []string
	for _, arg := range args {
		literal, ok := arg.(*sql.Literal)
		if !ok {
			return fmt.Errorf("%v must be a literal", arg)
		}
		texts = append(texts, literal.Text)
	}
	if m.function.parameters == nil {
		return nil
	}
	return m.function.parameters(m, m.mode, texts)
}

// multiStageArgument follows that engine's planner, which turns a CASE with no
// ELSE into a FILTER. It does more with other NULLs, which are refused.
func (m *Measure) multiStageArgument(name string, arg sql.Expr) (value, filter sql.Expr, err error) {
	filter = m.Call.Filter
	if c, ok := arg.(*sql.Case); ok && c.Operand == nil && len(c.Whens) == 1 && isNull(c.Else) && (name == "sum" || name == "count") {
		arg = c.Whens[0].Then
		filter = sql.Apply(sql.And, filter, c.Whens[0].If)
	}
	if sql.Find(arg, func(e sql.Expr) bool {
		c, isCase := e.(*sql.Case)
		call, isCall := e.(*sql.Call)
		return isNull(e) || isCase && c.Else == nil || isCall && call.Func() == "nullif"
	}) != nil {
		return nil, nil, errors.New("its argument may be NULL")
	}
	sums := m.function.needs[0].Facts().AddsUp
	if c, ok := arg.(*sql.Case); ok && m.mode.Nulls && sums && len(c.Whens) == 1 && isZero(c.Else) && !isLiteral(c.Whens[0].Then) {
		return nil, nil, errors.New("this engine may give NULL for it where no row passes")
	}
	if m.mode.Nulls && m.mode.CountsNulls && m.function.needs[0] == Moments {
		return nil, nil, errors.New("this engine cannot count the values that it skips")
	}
	return arg, filter, nil
}

func isLiteral(e sql.Expr) bool {
	_, ok := e.(*sql.Literal)
	return ok
}

func isZero(e sql.Expr) bool {
	literal, ok := e.(*sql.Literal)
	return ok && strings.Trim(literal.Text, "0.") == ""
}

func isNull(e sql.Expr) bool {
	literal, ok := e.(*sql.Literal)
	return e == nil || ok && literal.Kind == sql.NullLiteral
}

func (m *Measure) countsRows(arg sql.Expr) bool {
	_, star := arg.(*sql.Star)
	return !m.mode.Nulls || m.mode.CountsNulls || star || isLiteral(arg) && !isNull(arg)
}

// Finish computes the value from Accumulators of the States.
func (m *Measure) Finish(states []Accumulator) (pinot.Value, error) {
	for _, state := range states {
		if err := Spoiled(state); err != nil {
			return pinot.Value{}, err
		}
	}
	value, err := m.function.finish(m, states)
	switch {
	case err != nil || !value.IsNull():
		return value, err
	case m.mode.Nulls || m.mode.Profile.Has(quirk.SumOfNoRowsIsNull) && m.function.nullWhenEmpty:
		return pinot.Value{}, nil
	}
	return m.function.empty, nil
}

// Type is the type of the value in the single-stage engine, and BYTES for a sketch.
func (m *Measure) Type() pinot.DataType { return m.function.result }

// IsState reports whether the value is the first state as stored, so that one
// column can serve as both.
func (m *Measure) IsState() bool { return m.function.isState }
