package sql

import (
	"strconv"
	"strings"
)

// The nodes in this file are not basic, except for a simple Interval and the Keyword that
// is the unit of TIMESTAMPADD or TIMESTAMPDIFF.

// Subquery is a query that stands for a value, or for the list of an IN or a List.
type Subquery struct {
	Query *Select
}

// List is expressions in brackets, such as the row (a, b), ARRAY[1, 2], ROLLUP (a) and
// EXISTS (query).
type List struct {
	// Opener is the opening bracket with any keywords before it, as in "ARRAY[". It is
	// empty for the values of CASE k WHEN 1, 2, which have no brackets.
	Opener string
	Items  []Expr
}

// Keyword is SQL that stands among expressions and names no column, such as CURRENT_DATE,
// or DAY in TIMESTAMPADD(DAY, 1, ts).
type Keyword struct {
	Text string
}

// Phrase is an argument with keywords in it, as in TRIM(BOTH 'x' FROM name).
type Phrase struct {
	Parts []Expr
}

// Interval is INTERVAL '1' DAY.
type Interval struct {
	Negative bool
	Value    Expr
	Unit     string // such as "DAY" or "DAY(2) TO SECOND"; none in PostgreSQL's INTERVAL '1 day'
}

var intervalUnits = wordSet(`YEAR MONTH DAY HOUR MINUTE SECOND`)

// Simple reads an interval that is a whole number, in quotes, of one unit.
func (i *Interval) Simple() (count int64, unit string, ok bool) {
	literal, constant := i.Value.(*Literal)
	if !constant || literal.Kind != StringLiteral || i.Negative || strings.Contains(i.Unit, " TO ") {
		return 0, "", false
	}
	unit, _, _ = strings.Cut(i.Unit, "(")
	n, err := strconv.ParseUint(literal.Text, 10, 31)
	return int64(n), unit, err == nil && intervalUnits[unit]
}

// Analytic is a call with clauses that order its rows or give it a window.
type Analytic struct {
	Call           Expr
	Nulls          string // "IGNORE NULLS" or "RESPECT NULLS"
	WithinDistinct []Expr
	WithinGroup    []OrderItem
	Filter         Expr
	Over           *Window
}

// Window is the rows that a window function looks at.
type Window struct {
	Base        Ident // a named window that this one is, or refines
	ByName      bool  // OVER name, with no parentheses
	PartitionBy []Expr
	OrderBy     []OrderItem
	Frame       *Phrase // such as ROWS BETWEEN 1 PRECEDING AND CURRENT ROW
}

func (*Subquery) expr() {}
func (*List) expr()     {}
func (*Keyword) expr()  {}
func (*Phrase) expr()   {}
func (*Interval) expr() {}
func (*Analytic) expr() {}

// BasicQuery reports whether a query is basic.
func BasicQuery(s *Select) bool {
	script, err := Parse(s.String())
	return err == nil && script.NotBasic == nil
}

// BasicExpr reports whether a basic query could hold an expression.
func BasicExpr(e Expr) bool {
	_, err := ParseExpr(e.String())
	return err == nil
}
