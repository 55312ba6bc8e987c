package merge

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/shopspring/decimal"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
)

type signature struct {
	name  string // of a function, or an operator
	arity int
}

// arithmetic lists the functions of numbers that Decant computes itself.
var arithmetic = map[signature]func(x []float64) float64{
	{"+", 2}:            func(x []float64) float64 { return x[0] + x[1] },
	{"-", 2}:            func(x []float64) float64 { return x[0] - x[1] },
	{"*", 2}:            func(x []float64) float64 { return x[0] * x[1] },
	{"/", 2}:            func(x []float64) float64 { return x[0] / x[1] },
	{"%", 2}:            func(x []float64) float64 { return math.Mod(x[0], x[1]) },
	{"NEGATE", 1}:       func(x []float64) float64 { return -x[0] },
	{"divide", 3}:       divideOr,
	{"div", 3}:          divideOr,
	{"abs", 1}:          unary(math.Abs),
	{"ceil", 1}:         unary(math.Ceil),
	{"ceiling", 1}:      unary(math.Ceil),
	{"floor", 1}:        unary(math.Floor),
	{"sqrt", 1}:         unary(math.Sqrt),
	{"exp", 1}:          unary(math.Exp),
	{"ln", 1}:           unary(math.Log),
	{"log2", 1}:         unary(math.Log2),
	{"log10", 1}:        unary(log10),
	{"sign", 1}:         unary(sign),
	{"power", 2}:        func(x []float64) float64 { return math.Pow(x[0], x[1]) },
	{"pow", 2}:          func(x []float64) float64 { return math.Pow(x[0], x[1]) },
	{"least", 2}:        func(x []float64) float64 { return min(x[0], x[1]) },
	{"greatest", 2}:     func(x []float64) float64 { return max(x[0], x[1]) },
	{"rounddecimal", 1}: unary(func(x float64) float64 { return math.Floor(x + 0.5) }),
	{"rounddecimal", 2}: toPlaces(decimal.Decimal.Round),
	{"truncate", 1}:     unary(math.Trunc),
	{"truncate", 2}:     toPlaces(decimal.Decimal.RoundDown),
	// Pinot's ROUND is for times: it cuts a whole number down to a multiple.
	{"round", 2}: func(x []float64) float64 { return math.Trunc(x[0]) - math.Mod(math.Trunc(x[0]), math.Trunc(x[1])) },
}

func unary(f func(float64) float64) func([]float64) float64 {
	return func(x []float64) float64 { return f(x[0]) }
}

func divideOr(x []float64) float64 {
	if x[1] == 0 {
		return x[2]
	}
	return x[0] / x[1]
}

func sign(x float64) float64 {
	if x == 0 {
		return x
	}
	return math.Copysign(1, x)
}

// log10 is exact for powers of ten, as Java's is.
func log10(x float64) float64 {
	result := math.Log10(x)
	rounded := math.Round(result)
	if math.Pow(10, rounded) == x {
		return rounded
	}
	return result
}

func toPlaces(round func(decimal.Decimal, int32) decimal.Decimal) func([]float64) float64 {
	return func(x []float64) float64 {
		return round(decimal.NewFromFloat(x[0]), int32(max(min(x[1], 400), -400))).InexactFloat64()
	}
}

// compute compiles an expression that is not a key, an aggregate or a literal.
func (p *Program) compute(e sql.Expr) (evaluator, error) {
	if c, ok := e.(*sql.Case); ok {
		return p.choice(c)
	}
	operands := sql.Children(e)
	apply := p.operation(e, len(operands))
	if apply == nil {
		return p.delegate(e)
	}
	args, err := p.compileAll(operands)
	cast, _ := e.(*sql.Cast)
	toText := cast != nil && pinot.DataType(cast.Target()) == pinot.String && !p.Mode.Defining
	return func(at *frame) (operand, error) {
		values, err := evaluateAll(args, at)
		if err != nil {
			return operand{}, err
		}
		if toText && values[0].Type == pinot.Double && !values[0].Value.IsNull() {
			return at.call(e, values) // the digits that Java prints depend on its version
		}
		return apply(values)
	}, err
}

type operation func(args []operand) (operand, error)

func (p *Program) operation(e sql.Expr, arity int) operation {
	switch e := e.(type) {
	case *sql.Cast:
		return cast(pinot.DataType(e.Target()))
	case *sql.Operation:
		if rel.Predicate(e) {
			return p.predicate(e)
		}
		return calculate(signature{string(e.Op), arity})
	case *sql.Call:
		if op, ok := e.Operator(); ok {
			return calculate(signature{string(op), arity})
		}
		name := e.Func()
		switch {
		case name == "coalesce":
			return coalesce
		case name == "nullif" && arity == 2 && p.Mode.Profile.Has(quirk.FollowsNullLogic):
			return nullIf
		}
		return calculate(signature{e.Func(), arity})
	}
	return nil
}

func hasNull(args []operand) bool {
	return slices.ContainsFunc(args, func(o operand) bool { return o.Value.IsNull() })
}

func calculate(name signature) operation {
	f := arithmetic[name]
	if f == nil {
		return nil
	}
	isOperator := len(name.name) == 1
	return func(args []operand) (operand, error) {
		if hasNull(args) {
			return operand{}, nil
		}
		x := make([]float64, len(args))
		for i, arg := range args {
			var err error
			x[i], err = arg.double()
			if err != nil {
				return operand{}, err
			}
			if !isOperator && (math.IsNaN(x[i]) || math.IsInf(x[i], 0)) {
				return operand{}, fmt.Errorf("releases differ on %s of %v", name.name, arg.Value)
			}
		}
		return operand{pinot.Real(f(x)), pinot.Double}, nil
	}
}

func coalesce(args []operand) (operand, error) {
	for _, arg := range args {
		if !arg.Value.IsNull() {
			return arg, nil
		}
	}
	return operand{}, nil
}

func nullIf(args []operand) (operand, error) {
	if hasNull(args) {
		return args[0], nil
	}
	order, err := compare(args[0], args[1])
	if order == 0 {
		return operand{}, err
	}
	return args[0], err
}

func cast(to pinot.DataType) operation {
	if !to.Numeric() && to != pinot.Timestamp && to != pinot.String {
		return nil
	}
	return func(args []operand) (operand, error) {
		v := args[0]
		kind := v.Value.Kind()
		switch {
		case to == pinot.String && kind == pinot.WholeKind:
			v = operand{pinot.Text(strconv.FormatInt(v.Value.Int(), 10)), to}
		case kind == pinot.RealKind && (to.Integral() || to == pinot.Timestamp):
			v.Value = pinot.Real(math.Trunc(v.Value.Float()))
		case v.Type == pinot.Float && to != v.Type:
			return v, errors.New("widening a FLOAT differs by engine")
		}
		return v.fit(to)
	}
}

func (p *Program) choice(c *sql.Case) (evaluator, error) {
	var exprs []sql.Expr
	for _, when := range c.Whens {
		if c.Operand != nil {
			when.If = sql.Apply(sql.Eq, c.Operand, when.If)
		}
		exprs = append(exprs, when.If, when.Then)
	}
	otherwise := c.Else
	if otherwise == nil && !p.Mode.Profile.Has(quirk.FollowsNullLogic) {
		return nil, reason.UnsupportedFunction.Errorf("%v has no ELSE", c)
	} else if otherwise == nil {
		otherwise = &sql.Literal{Kind: sql.NullLiteral}
	}
	branches, err := p.compileAll(append(exprs, otherwise))
	return func(at *frame) (operand, error) {
		for i := 0; i < len(exprs); i += 2 {
			verdict, err := branches[i](at)
			if err != nil {
				return operand{}, err
			}
			if verdict.Value == pinot.Bool(true) {
				return branches[i+1](at)
			}
		}
		return branches[len(exprs)](at)
	}, err
}
