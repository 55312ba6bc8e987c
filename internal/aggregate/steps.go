package aggregate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/sketches"
)

// The functions in this file combine the sets of values of the rows that pass each of several
// conditions, called steps. Each step is a state with a filter, so one stored set serves
// all the steps that are about a view's keys.

// mostSteps bounds the steps of a call, and the mentions of sets in its expression. Each of
// them repeats a condition, so a plan would otherwise grow with the square of the query.
const mostSteps = 64

// IsClause reports whether a call is one of those that group the arguments of FUNNELCOUNT.
func IsClause(call *sql.Call) bool {
	return slices.Contains([]string{"steps", "correlateby", "settings"}, call.Func())
}

// HasStepsAsText reports whether e is an aggregate that names columns inside its literals.
func HasStepsAsText(e sql.Expr) bool {
	call, ok := e.(*sql.Call)
	return ok && strings.HasSuffix(call.Func(), "thetasketch") && len(call.Args) > 2
}

// addStep gives the filter of a step's state. Pinot evaluates a step by other code than a filter,
// and the two are known to agree only on comparisons of a column with literals.
func (m *Measure) addStep(step, filter sql.Expr) (sql.Expr, error) {
	if len(m.Steps) == mostSteps {
		return nil, fmt.Errorf("it has over %d steps", mostSteps)
	}
	if !comparesColumns(step) {
		return nil, fmt.Errorf("the step %v must compare columns with literals, joined by AND or OR", step)
	}
	m.Steps = append(m.Steps, step)
	return sql.Apply(sql.And, filter, step), nil
}

func comparesColumns(e sql.Expr) bool {
	operation, ok := e.(*sql.Operation)
	if !ok {
		return false
	}
	if operation.Op == sql.And || operation.Op == sql.Or {
		return !slices.ContainsFunc(operation.Args, func(term sql.Expr) bool { return !comparesColumns(term) })
	}
	column, plain := operation.Args[0].(*sql.Column)
	_, err := literalTexts(operation.Args[1:])
	return plain && column.Qualifier == nil && err == nil && operation.Op.Compares() && operation.Op != sql.NotBetween
}

func funnelStates(m *Measure, args []sql.Expr, filter sql.Expr) ([]State, error) {
	clauses := map[string][]sql.Expr{}
	for _, arg := range args {
		clause, ok := arg.(*sql.Call)
		if !ok || !IsClause(clause) || clauses[clause.Func()] != nil {
			return nil, errors.New("it takes STEPS, CORRELATE_BY and SETTINGS, each once")
		}
		clauses[clause.Func()] = clause.Args
	}
	settings, err := literalTexts(clauses["settings"])
	if err != nil {
		return nil, err
	}
	for _, setting := range settings {
		if setting != "set" && setting != "bitmap" {
			return nil, fmt.Errorf("only the settings 'bitmap' and 'set' give counts that stored sets can, and not '%s'", setting)
		}
	}
	m.function.hashes = !slices.Contains(settings, "set")
	by := clauses["correlateby"]
	if len(by) != 1 || len(clauses["steps"]) == 0 {
		return nil, errors.New("it needs STEPS, and one column to CORRELATE_BY")
	}
	var states []State
	for _, step := range clauses["steps"] {
		stepFilter, err := m.addStep(step, filter)
		if err != nil {
			return nil, err
		}
		states = append(states, State{Kind: Values, Arg: by[0], Filter: stepFilter})
	}
	return states, nil
}

// funnel counts, for each step, the values that it shares with all the steps before.
func funnel(m *Measure, states []Accumulator) (pinot.Value, error) {
	var counts []pinot.Value
	var remaining *sketches.Set
	for _, state := range states {
		members := membersOf(state)
		if m.function.hashes {
			var err error
			members, err = hashesOf(members)
			if err != nil {
				return pinot.Value{}, err
			}
		}
		if remaining != nil {
			members = members.Intersect(remaining)
		}
		remaining = members
		counts = append(counts, pinot.Whole(remaining.Count()))
	}
	return pinot.Array(counts), nil
}

// setExpression is a sketch, or a function of other expressions.
type setExpression struct {
	state    int // the position of the sketch, if there are no operands
	combine  func(a, b sketches.Counter) sketches.Counter
	operands []*setExpression
}

var setFunctions = map[string]func(a, b sketches.Counter) sketches.Counter{
	"setunion": sketches.ThetaUnion, "setintersect": sketches.ThetaIntersection, "setdiff": sketches.ThetaDifference,
}

// thetaStates reads a value, the parameters and, if there are any, steps and an expression of their sets.
func thetaStates(m *Measure, args []sql.Expr, filter sql.Expr) ([]State, error) {
	texts, err := literalTexts(args[1:])
	if err != nil {
		return nil, err
	}
	if err := thetaSize(m, m.mode, texts[:min(len(texts), 1)]); err != nil {
		return nil, err
	}
	if len(texts) <= 1 {
		m.sets = &setExpression{}
		return withSegments(State{Kind: Theta, Arg: args[0], Filter: filter, Size: m.size}), nil
	}
	switch {
	case len(texts) == 2:
		return nil, errors.New("its steps must be followed by an expression of their sets")
	case m.mode.Defining:
		return nil, errors.New("a view stores the sketch with no steps, which serves any steps on the view's keys")
	case m.mode.Nulls:
		return nil, errNullsAsValues
	}
	filters := []sql.Expr{filter} // that of $0, and then those of the steps
	for _, text := range texts[1 : len(texts)-1] {
		step, err := parseStep(text)
		if err == nil {
			step, err = m.addStep(step, filter)
		}
		if err != nil {
			return nil, err
		}
		filters = append(filters, step)
	}
	expression, err := sql.ParseExpr(texts[len(texts)-1])
	if err != nil {
		return nil, fmt.Errorf("its expression of sets: %w", err)
	}
	if countColumns(expression) > mostSteps {
		return nil, fmt.Errorf("its expression mentions sets over %d times", mostSteps)
	}
	m.function.mayRefuseRows = true
	var states []State
	m.sets, err = readSets(expression, len(filters), func(number int) int {
		position := len(states)
		states = append(states, withSegments(State{Kind: Theta, Arg: args[0], Filter: filters[number], Size: m.size})...)
		return position
	})
	return states, err
}

func countColumns(e sql.Expr) (n int) {
	sql.Find(e, func(e sql.Expr) bool {
		if _, ok := e.(*sql.Column); ok {
			n++
		}
		return false
	})
	return n
}

func parseStep(text string) (sql.Expr, error) {
	if strings.Contains(text, "''") {
		return nil, fmt.Errorf("Pinot may unescape the quotes in %s twice", text) //nolint:staticcheck // a name
	}
	step, err := sql.ParseExpr(text)
	if err != nil {
		return nil, fmt.Errorf("the step %s: %w", text, err)
	}
	return sql.Replace(step, func(e sql.Expr) sql.Expr {
		if column, ok := e.(*sql.Column); ok && column.Qualifier == nil {
			return sql.Col(column.Name.Text)
		}
		return nil
	}), nil
}

// readSets reads an expression of $0, $1 and so on. It has addStates give the position of each one's sketch.
func readSets(e sql.Expr, sets int, addStates func(number int) int) (*setExpression, error) {
	if column, ok := e.(*sql.Column); ok {
		digits, marked := strings.CutPrefix(column.Name.Text, "$")
		number, err := strconv.Atoi(digits)
		if !marked || err != nil || number < 0 || number >= sets {
			return nil, fmt.Errorf("%v is not one of its sets", column)
		}
		return &setExpression{state: addStates(number)}, nil
	}
	call, ok := e.(*sql.Call)
	if !ok || setFunctions[call.Func()] == nil || len(call.Args) < 2 || call.Func() == "setdiff" && len(call.Args) > 2 {
		return nil, fmt.Errorf("%v is not a SET_UNION, SET_INTERSECT or SET_DIFF of sets", e)
	}
	expression := &setExpression{combine: setFunctions[call.Func()]}
	for _, arg := range call.Args {
		operand, err := readSets(arg, sets, addStates)
		if err != nil {
			return nil, err
		}
		expression.operands = append(expression.operands, operand)
	}
	return expression, nil
}

// withSegments adds a state that tells whether a sketch's rows lie in several segments. Pinot
// merges the sketches of several, and gives that of one as it is, which has another estimate.
func withSegments(sketch State) []State {
	return []State{sketch, {Kind: HLL, Arg: pinot.SegmentName, Filter: sketch.Filter, Size: 5}}
}

func inSeveralSegments(segments Accumulator) bool { return counterOf(segments).Count() >= 2 }

func thetaEstimate(m *Measure, states []Accumulator) (pinot.Value, error) {
	result, err := m.sets.evaluate(m, states)
	if err != nil {
		return pinot.Value{}, err
	}
	return pinot.Whole(result.Count()), nil
}

// evaluate is exact only where Pinot trims each sketch to the nominal size, as a merge does.
func (e *setExpression) evaluate(m *Measure, states []Accumulator) (sketches.Counter, error) {
	if e.operands == nil {
		sketch := counterOf(states[e.state])
		if sketch.Count() >= int64(m.size)*9/10 && !inSeveralSegments(states[e.state+1]) && !m.mode.Defining {
			return nil, errors.New("a full theta sketch of one segment's rows depends on their order")
		}
		return sketch, nil
	}
	var result sketches.Counter
	for i, operand := range e.operands {
		sketch, err := operand.evaluate(m, states)
		if err != nil {
			return nil, err
		}
		if sketch.Count() == 0 && sketches.ThetaIsSample(sketch) {
			return nil, errors.New("whether an empty sample counts as an empty set depends on how it came about")
		}
		if i > 0 {
			sketch = e.combine(result, sketch)
		}
		result = sketch
	}
	return result, nil
}

// WithoutSteps gives the call whose state a view must store, so that its keys can give any of the measure's steps.
func (m *Measure) WithoutSteps() *sql.Call {
	state := m.States[0]
	switch {
	case m.Steps == nil:
		return m.Call
	case state.Kind == Theta:
		return sql.Fn("DISTINCTCOUNTTHETASKETCH", state.Arg, sql.Str(thetaParameter+strconv.Itoa(state.Size)))
	}
	return sql.Fn("DISTINCTCOUNT", state.Arg)
}
