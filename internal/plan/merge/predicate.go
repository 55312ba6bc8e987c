package merge

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
)

func truth(b bool) operand { return operand{pinot.Bool(b), pinot.Boolean} }

// predicate compiles a test of a group's values.
func (p *Program) predicate(e *sql.Operation) operation {
	op, negated := e.Op.Positive()
	if !negated {
		op = e.Op
	}
	return func(args []operand) (operand, error) {
		takesList := op.Compares() && len(args) > 2
		switch {
		case op == sql.IsNull:
			return truth(hasNull(args) != negated), nil
		case hasNull(args) && (takesList || !p.Mode.Profile.Has(quirk.FollowsNullLogic)):
			return operand{}, errors.New("this test of a NULL does not follow SQL's logic in every release")
		case !op.Compares():
			return logic(op, args)
		case hasNull(args):
			return operand{}, nil
		}
		if err := p.adaptLiterals(e.Args, args); err != nil {
			return operand{}, err
		}
		verdict, err := comparison(op, args)
		return truth((verdict.Value == pinot.Bool(true)) != negated), err
	}
}

// adaptLiterals gives the literals of a comparison the types that the engine would.
func (p *Program) adaptLiterals(exprs []sql.Expr, args []operand) error {
	if p.Mode.Profile.Has(quirk.ReadsLiteralAsOperand) {
		return cmp.Or(readLiterals(exprs, args), checkApart(args))
	}
	unquoteNumbers(exprs, args)
	return nil
}

func logic(op sql.Operator, args []operand) (operand, error) {
	if slices.ContainsFunc(args, func(o operand) bool { return !o.Value.IsNull() && o.Value.Kind() != pinot.BoolKind }) {
		return operand{}, fmt.Errorf("%s of something that is not a condition", op)
	}
	// One FALSE settles an AND. One TRUE settles an OR, and a NOT.
	decisive := truth(op != sql.And)
	found := slices.Contains(args, decisive)
	switch {
	case !found && hasNull(args):
		return operand{}, nil
	case op == sql.Or:
		return truth(found), nil
	default:
		return truth(!found), nil
	}
}

// readLiterals follows the single-stage engine, which reads a literal as the type
// of what it is compared with, and compares two other values by subtracting them.
func readLiterals(exprs []sql.Expr, args []operand) (err error) {
	subject := slices.IndexFunc(exprs, func(e sql.Expr) bool { _, literal := e.(*sql.Literal); return !literal })
	for i, e := range exprs {
		literal, isLiteral := e.(*sql.Literal)
		switch {
		case i == subject || subject < 0:
		case !isLiteral:
			a, aErr := args[subject].double()
			b, bErr := args[i].double()
			err = errors.Join(aErr, bErr)
			if err == nil && math.IsNaN(a-b) {
				err = errors.New("two infinities cannot be compared")
			}
		case args[subject].Type.Numeric():
			args[i], err = parseNumber(literal.Text)
			if args[subject].Type.Integral() && args[i].Type != pinot.Long {
				err = fmt.Errorf("%v is not a whole number", literal)
			} else if err == nil && args[subject].Type == pinot.Int {
				_, err = args[i].fit(pinot.Int)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unquoteNumbers follows the multi-stage engine, which casts text to the type of the
// number that it is compared with. Only a small whole number is the same in every type.
func unquoteNumbers(exprs []sql.Expr, args []operand) {
	for i, e := range exprs[1:] {
		if literal, ok := e.(*sql.Literal); ok && args[0].Type.Numeric() {
			if n, err := strconv.ParseInt(literal.Text, 10, 24); err == nil {
				args[i+1] = operand{pinot.Whole(n), pinot.Long}
			}
		}
	}
}

// checkApart fails for numbers that the single-stage engine may take for equal.
func checkApart(args []operand) error {
	const tolerance = 1e-7
	for _, other := range args[1:] {
		gap := math.Abs(args[0].Value.Float() - other.Value.Float())
		if args[0].Type.Numeric() && other.Type.Numeric() && args[0].Type != other.Type && gap > 0 && gap < tolerance {
			return fmt.Errorf("%v and %v are too close to compare as Pinot does", args[0].Value, other.Value)
		}
	}
	return nil
}

func comparison(op sql.Operator, args []operand) (operand, error) {
	orders := make([]int, len(args)-1)
	for i, other := range args[1:] {
		var err error
		orders[i], err = compare(args[0], other)
		if err != nil {
			return operand{}, err
		}
	}
	switch op {
	case sql.Lt:
		return truth(orders[0] < 0), nil
	case sql.Le:
		return truth(orders[0] <= 0), nil
	case sql.Gt:
		return truth(orders[0] > 0), nil
	case sql.Ge:
		return truth(orders[0] >= 0), nil
	case sql.Between:
		return truth(orders[0] >= 0 && orders[1] <= 0), nil
	}
	return truth(slices.Contains(orders, 0)), nil
}

func compare(a, b operand) (int, error) {
	kind := a.Value.Kind()
	if kind == b.Value.Kind() && kind != pinot.RealKind && kind != pinot.DecimalKind && a.Type != pinot.Bytes && b.Type != pinot.Bytes {
		return a.Value.Compare(b.Value), nil
	}
	x, xErr := a.double()
	y, yErr := b.double()
	if err := errors.Join(xErr, yErr); err != nil {
		return 0, err
	}
	if math.IsNaN(x) || math.IsNaN(y) || x == y && math.Signbit(x) != math.Signbit(y) {
		return 0, errors.New("engines differ in how they compare NaN and -0.0")
	}
	return cmp.Compare(x, y), nil
}
