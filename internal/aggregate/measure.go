package aggregate

import (
	"errors"
	"regexp"
	"slices"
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
	// ArrayKey is set in the definition of a view that is grouped by a multi-value column.
	ArrayKey ArrayKey
}

// Measure is one call of an aggregation function.
type Measure struct {
	Call   *sql.Call
	States []State
	// Steps are the conditions among the arguments, as of a funnel. They are in the States' filters too.
	Steps []sql.Expr

	name       string     // of the function, without a percentile or MV
	parameters []sql.Expr // the arguments after the first
	function   function
	mode       Mode
	size       int
	percentile float64
	rounding   []int
	reducer    string
	sets       *setExpression
}

var numberedPercentile = regexp.MustCompile(`^(percentile(?:raw)?(?:tdigest|est)?)(\d+)(mv)?$`)

// spelling gives the name of a call's function, and the percentile that a name such as PERCENTILE95 has in it.
func spelling(call *sql.Call) (name, percentile string) {
	name = call.Func()
	if !strings.HasPrefix(name, "percentile") {
		return name, ""
	}
	match := numberedPercentile.FindStringSubmatch(name)
	if match == nil {
		return name, ""
	}
	return match[1] + match[3], match[2]
}

// functionOf gives a function with no finish unless e calls one that Decant can merge.
func functionOf(e sql.Expr) function {
	call, ok := e.(*sql.Call)
	if !ok {
		return function{}
	}
	name, _ := spelling(call)
	return functions[name]
}

// Is reports whether e calls an aggregation function that Decant can merge.
func Is(e sql.Expr) bool {
	_, isCall := e.(*sql.Call)
	return isCall && functionOf(e).finish != nil
}

// IsMultiValue reports whether e is an aggregate whose first argument must be a multi-value column.
func IsMultiValue(e sql.Expr) bool { return functionOf(e).multiValue }

// MultiValueForm gives the call that ends in MV and means what e does for a multi-value column, or nil if there is none.
func MultiValueForm(call *sql.Call) *sql.Call {
	name := call.Func()
	if call.Distinct {
		name = ofDistinct[name]
	}
	form := &sql.Call{Name: strings.ToUpper(name) + "MV", Args: call.Args, Filter: call.Filter}
	if name == "count" || !Is(form) { // COUNT counts rows
		return nil
	}
	return form
}

// SketchOf gives the kind of sketch that e makes of its first argument, or nothing. With raw
// set, e gives the sketch and not an estimate.
func SketchOf(e sql.Expr) (kind Kind, raw bool) {
	if !Is(e) || len(e.(*sql.Call).Args) == 0 {
		return "", false
	}
	f := functionOf(e)
	kind = f.needs[0]
	if kind.Cells()[0].Type != pinot.Bytes || kind.Facts().Opaque {
		return "", false
	}
	return kind, f.raw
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
	err := m.read()
	if errors.Is(err, errNullsAsValues) {
		return nil, reason.NullHandling.Errorf("%v: %v", call, err)
	}
	if err != nil {
		return nil, reason.UnsupportedFunction.Errorf("%v: %v", call, err)
	}
	return m, nil
}

var (
	errArguments     = errors.New("wrong number of arguments")
	errNullsAsValues = errors.New("under null handling, Pinot treats nulls in this function by rules of its own")
)

func (m *Measure) read() error {
	args, err := m.findFunction()
	if err != nil {
		return err
	}
	filter := m.Call.Filter
	if m.mode.Profile.Has(quirk.CaseBecomesFilter) {
		args[0], filter, err = m.multiStageArgument(m.name, args[0])
		if err != nil {
			return err
		}
	}
	states := m.function.states
	if states == nil {
		states = simpleStates
	}
	m.States, err = states(m, args, filter)
	if err != nil {
		return err
	}
	for _, state := range m.States {
		if err := m.checkState(state); err != nil {
			return err
		}
	}
	return nil
}

// ofDistinct names the functions that DISTINCT makes of others.
var ofDistinct = map[string]string{"count": "distinctcount", "sum": "distinctsum", "avg": "distinctavg"}

// findFunction gives a copy of the arguments, as the function's plain spelling takes them.
func (m *Measure) findFunction() ([]sql.Expr, error) {
	name, percentile := spelling(m.Call)
	args := slices.Clone(m.Call.Args)
	if percentile != "" {
		if len(args) != 1 {
			return nil, errArguments
		}
		args = append(args, &sql.Literal{Kind: sql.NumberLiteral, Text: percentile})
	}
	if m.Call.Distinct {
		if name != "count" && m.mode.Profile.Has(quirk.IgnoresDistinctInSum) {
			return nil, errors.New("this engine may ignore DISTINCT outside COUNT; write DISTINCTSUM or DISTINCTAVG")
		}
		name = ofDistinct[name]
		if name == "" {
			return nil, errors.New("only COUNT, SUM and AVG take DISTINCT")
		}
	}
	m.function = functions[name]
	m.name = strings.TrimSuffix(name, "mv")
	switch {
	case len(args) == 0 || len(args) > 1 && m.function.parameters == nil && m.function.states == nil:
		return nil, errArguments
	case m.function.raw && !m.mode.Defining:
		return nil, errors.New("the bytes of a merged sketch may differ from Pinot's")
	case m.function.takesNullsForValues && m.mode.Nulls:
		return nil, errNullsAsValues
	}
	if _, star := args[0].(*sql.Star); star && name != "count" {
		return nil, errors.New("only COUNT takes *")
	}
	m.parameters = args[1:]
	return args, nil
}

// simpleStates gives the states that a function needs, all of its first argument.
func simpleStates(m *Measure, args []sql.Expr, filter sql.Expr) ([]State, error) {
	texts, err := literalTexts(args[1:])
	if err == nil && m.function.parameters != nil {
		err = m.function.parameters(m, m.mode, texts)
	}
	if err != nil {
		return nil, err
	}
	var states []State
	for _, kind := range m.function.needs {
		state := State{Kind: kind, Arg: args[0], Filter: filter, Size: m.size, MultiValue: m.function.multiValue}
		switch {
		case kind == Count && !state.MultiValue && m.countsRows(args[0]):
			states = append(states, state.Rows())
		case kind == Theta || kind == CPC || kind == Tuple:
			states = append(states, withSegments(state)...)
		default:
			states = append(states, state)
		}
	}
	return states, nil
}

func (m *Measure) checkState(state State) error {
	isColumn := func(e sql.Expr) bool { _, ok := e.(*sql.Column); return ok }
	facts := state.Kind.Facts()
	switch {
	case facts.ByValue && sql.Find(state.Arg, isColumn) == nil:
		return errors.New("its argument reads no column")
	case state.Kind == Counts && m.name != "mode" && narrows(state.Arg):
		return errors.New("Pinot may read its argument as a double before that is given its type") //nolint:staticcheck // a name
	case m.function.hashes && !isColumn(state.Arg) && m.mode.Profile.Has(quirk.TypesExpressionsItself):
		return errors.New("it hashes values by their type, which this engine may choose in another way for an expression")
	case facts.Foreign && m.mode.Defining && (state.Filter != nil || m.mode.ArrayKey.Column != ""):
		return errors.New("a FILTER or a multi-value key could leave a group with no sketch, which Pinot cannot merge")
	}
	_, err := state.New()
	return err
}

// narrows reports whether e may give a number a type other than DOUBLE.
func narrows(e sql.Expr) bool {
	if cast, ok := e.(*sql.Cast); ok {
		return cast.Target() != string(pinot.Double)
	}
	call, ok := e.(*sql.Call)
	if !ok || call.Func() != "jsonextractscalar" || len(call.Args) < 3 {
		return false
	}
	return !strings.EqualFold(call.Args[2].String(), sql.Str(string(pinot.Double)).String())
}

// multiStageArgument follows that engine's planner, which turns a CASE with no
// ELSE into a FILTER. It does more with other NULLs, which are refused.
func (m *Measure) multiStageArgument(name string, arg sql.Expr) (value, filter sql.Expr, err error) {
	filter = m.Call.Filter
	if c, ok := arg.(*sql.Case); ok && c.Operand == nil && len(c.Whens) == 1 && isNull(c.Else) && (name == "sum" || name == "count") && !m.function.multiValue {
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

// Facts are those of the first state, with what the function adds.
func (m *Measure) Facts() Facts {
	facts := m.States[0].Kind.Facts()
	facts.FailsOnNoRows = facts.FailsOnNoRows || m.function.failsOnNoRows
	facts.FailsOnEmptyGroup = facts.FailsOnEmptyGroup || m.function.failsOnEmptyGroup
	facts.Agreement = max(facts.Agreement, m.function.agreement)
	if m.reducer == "AVG" {
		facts.Agreement = Unbounded
	}
	return facts
}

// MayRefuseRows reports whether Pinot finds some faults in the call only when it meets a row.
func (m *Measure) MayRefuseRows() bool { return m.function.mayRefuseRows }

// Hashes reports whether Pinot counts the hashes of the argument's values. It scans the rows for that.
func (m *Measure) Hashes() bool { return m.function.hashes }

// MayBeReplaced reports whether a broker's or a table's settings can have Pinot run another function in this one's place.
func (m *Measure) MayBeReplaced() bool { return m.name == "distinctcount" || m.name == "percentile" }
