package merge

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// operand is a value with its type.
type operand Cell

// frame is what an expression is evaluated against.
type frame struct {
	group           *Group
	keyTypes, types []pinot.DataType
	states          []aggregate.Accumulator // room for one measure's
	questions       *questions
	nullsAsZeros    bool // see Groups
}

func (f *frame) typeOf(index int) pinot.DataType {
	if f.types == nil {
		return untyped
	}
	return f.types[index]
}

type evaluator func(*frame) (operand, error)

func evaluateAll(evaluators []evaluator, at *frame) ([]operand, error) {
	values := make([]operand, len(evaluators))
	return values, evaluateInto(values, evaluators, at)
}

// evaluateInto goes on past a value that waits for the broker, so that one question has all the calls.
func evaluateInto(values []operand, evaluators []evaluator, at *frame) (waiting error) {
	for i, evaluate := range evaluators {
		var err error
		values[i], err = evaluate(at)
		if failed(err) {
			return err
		}
		waiting = cmp.Or(waiting, err)
	}
	return waiting
}

// failed reports whether an error is more than a wait for the broker.
func failed(err error) bool { return err != nil && !errors.Is(err, ErrUnanswered) }

func keyAt(i int) evaluator {
	return func(at *frame) (operand, error) { return at.read(at.group.Keys[i], at.keyTypes[i]), nil }
}

// read gives a key or an aggregate as the broker gets it from the servers.
func (f *frame) read(v pinot.Value, t pinot.DataType) operand {
	if !f.nullsAsZeros || !v.IsNull() {
		return operand{v, t}
	}
	switch t {
	case pinot.Int, pinot.Long:
		return operand{pinot.Whole(0), t}
	case pinot.Float, pinot.Double:
		return operand{pinot.Real(0), t}
	case pinot.Boolean:
		return operand{pinot.Bool(false), t}
	case pinot.Timestamp:
		return operand{pinot.Time(0), t}
	case pinot.BigDecimal:
		return operand{pinot.Decimal("0"), t}
	}
	return operand{pinot.Text(""), t}
}

func constant(literal *sql.Literal) (evaluator, error) {
	var value operand
	var err error
	switch {
	case literal.Kind == sql.NumberLiteral:
		value, err = parseNumber(literal.Text)
	case literal.Kind == sql.BoolLiteral:
		value = operand{pinot.Bool(literal.Text == "true"), pinot.Boolean}
	case literal.Kind == sql.StringLiteral && !strings.Contains(literal.Text, "''"): // which Pinot may unescape again
		value = operand{pinot.Text(literal.Text), pinot.String}
	case literal.Kind != sql.NullLiteral:
		err = reason.UnsupportedQuery.Errorf("the literal %v is not supported after aggregation", literal)
	}
	return func(*frame) (operand, error) { return value, nil }, err
}

func parseNumber(text string) (operand, error) {
	if !strings.ContainsAny(text, ".eE") {
		n, err := strconv.ParseInt(text, 10, 64)
		return operand{pinot.Whole(n), pinot.Long}, err
	}
	f, err := strconv.ParseFloat(text, 64)
	return operand{pinot.Real(f), pinot.Double}, err
}

// typed gives an expression the type that Pinot gives it. The multi-stage engine
// computes in doubles too and then cuts, which is all its integer division is.
func typed(value evaluator, index int, e sql.Expr) evaluator {
	isAggregate := aggregate.Is(e)
	return func(at *frame) (operand, error) {
		v, err := value(at)
		want := at.typeOf(index)
		if err != nil {
			return v, err
		}
		f := v.Value.Float()
		if v.Value.Kind() == pinot.RealKind && want.Integral() {
			if isAggregate && math.IsInf(f, 0) {
				return operand{pinot.Whole(saturated(f, want)), want}, nil // the minimum or maximum of no rows
			} else if !isAggregate {
				v.Value = pinot.Real(math.Trunc(f))
			}
		}
		return v.fit(want)
	}
}

func saturated(infinity float64, t pinot.DataType) int64 {
	largest := int64(math.MaxInt64)
	if t == pinot.Int {
		largest = math.MaxInt32
	}
	if infinity < 0 {
		return -largest - 1
	}
	return largest
}

// Fit converts a cell to another type, or fails if that would alter it.
func (c Cell) Fit(want pinot.DataType) (Cell, error) {
	fitted, err := operand(c).fit(want)
	return Cell(fitted), err
}

const exactInDouble = 1 << 53

// untyped is the single-stage engine's type for a cast after aggregation.
const untyped pinot.DataType = "OBJECT"

func (o operand) fit(want pinot.DataType) (operand, error) {
	v := o.Value
	f := o.Value.Float()
	number := v.Kind() == pinot.WholeKind || v.Kind() == pinot.RealKind || v.Kind() == pinot.TimeKind
	whole := number && (v.Kind() != pinot.RealKind || f == math.Trunc(f) && math.Abs(f) < exactInDouble)
	switch {
	case want == untyped && o.Type == pinot.Timestamp && !v.IsNull():
		return o.fit(pinot.Long)
	case want == untyped || want == o.Type && v.Kind() != pinot.RealKind:
		return o, nil
	case v.IsNull(),
		v.Kind() == pinot.DecimalKind && (want == pinot.String || want == pinot.BigDecimal),
		v.Kind() == pinot.TextKind && want == pinot.String && o.Type != pinot.Bytes:
	case number && want == pinot.Double:
		v = pinot.Real(f)
	case number && want == pinot.Float:
		v = pinot.Real(float64(float32(f)))
	case whole && (want == pinot.Long || want == pinot.Int && int64(int32(v.Int())) == v.Int()):
		v = pinot.Whole(v.Int())
	case whole && want == pinot.Timestamp:
		v = pinot.Time(timerange.Instant(v.Int()))
	default:
		return o, fmt.Errorf("%v cannot be given exactly as %s", v, want)
	}
	return operand{v, want}, nil
}

// double is the operand as an argument of arithmetic.
func (o operand) double() (float64, error) {
	f := o.Value.Float()
	if o.Type == pinot.Double || o.Type.Integral() && math.Abs(f) < exactInDouble {
		return f, nil
	}
	return 0, fmt.Errorf("arithmetic on the %s %v may differ from Pinot's", o.Type, o.Value)
}
