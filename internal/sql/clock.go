package sql

import (
	"slices"
	"strings"
)

// ClockTest is a comparison of a row's value with a bound that moves with the clock, as in ts >= now() - INTERVAL '1' DAY.
type ClockTest struct {
	Value, Bound Expr
}

// ClockTests lists those of a query, at any depth, in the order of the text.
func ClockTests(query *Select) (tests []ClockTest) {
	WithBounds(query, func(test ClockTest) Expr {
		tests = append(tests, test)
		return test.Bound
	})
	return tests
}

// WithBounds gives a copy of a query with another bound in each of its ClockTests.
func WithBounds(query *Select, bound func(ClockTest) Expr) *Select {
	// The first walk copies every node, so the second changes none that is shared.
	return Walk(Walk(query, Visitor{}), Visitor{Expr: func(e Expr) {
		test, ok := e.(*Operation)
		if !ok || !slices.Contains([]Operator{Lt, Le, Gt, Ge, Between, NotBetween}, test.Op) {
			return
		}
		value := test.Args[0]
		if len(test.Args) == 2 && isMovingBound(value) {
			value = test.Args[1]
		}
		for i, arg := range test.Args {
			if isMovingBound(arg) && Find(value, isClock) == nil {
				test.Args[i] = bound(ClockTest{Value: value, Bound: arg})
			}
		}
	}})
}

// isMovingBound reports whether an expression depends on the clock, and on nothing else that varies.
func isMovingBound(e Expr) bool {
	varies := func(e Expr) bool {
		switch e := e.(type) {
		case *Column, *Subquery:
			return true
		case *Call:
			return unsteady[e.Func()] && !isClock(e)
		}
		return false
	}
	return Find(e, isClock) != nil && Find(e, varies) == nil
}

func isClock(e Expr) bool {
	switch e := e.(type) {
	case *Call:
		return e.Func() == "now" || e.Func() == "ago"
	case *Keyword:
		return readsClock(strings.ToUpper(e.Text))
	}
	return false
}
