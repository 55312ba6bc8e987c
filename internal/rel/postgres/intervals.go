package postgres

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// span is the length of an interval. Months differ in length, so they are kept apart.
type span struct {
	months, millis int64
}

// unit is a length of time. Those that have a keyword are what TIMESTAMPADD is given.
type unit struct {
	span
	keyword string
	names   []string // in the singular
}

// units go from the longest down.
var units = []unit{
	{span{months: 12}, "", []string{"year", "yr", "y"}},
	{span{months: 3}, "", []string{"quarter"}},
	{span{months: 1}, "MONTH", []string{"month", "mon"}},
	{span{millis: 7 * 86_400_000}, "", []string{"week", "w"}},
	{span{millis: 86_400_000}, "DAY", []string{"day", "d"}},
	{span{millis: 3_600_000}, "HOUR", []string{"hour", "hr", "h"}},
	{span{millis: 60_000}, "MINUTE", []string{"minute", "min", "m"}},
	{span{millis: 1000}, "SECOND", []string{"second", "sec", "s"}},
	{span{millis: 1}, "MILLISECOND", []string{"millisecond", "ms"}},
}

var (
	intervalTerm = regexp.MustCompile(`^\s*([-+]?\d+(?:\.\d+)?)\s*([a-z]+)\s*`)
	clockTerm    = regexp.MustCompile(`([-+]?)(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*$`)

	errIntervalForm = errors.New("write numbers and units, as in INTERVAL '24 hours' or INTERVAL '1 month 15 days'")
)

// parseSpan reads a text such as 1 day 2 hours, 1.5h or 01:30:00.
func parseSpan(text string) (total span, err error) {
	rest := clockTerm.ReplaceAllString(strings.ToLower(text), "${1}${2}h ${1}${3}m ${1}0${4}s")
	for first := true; first || rest != ""; first = false {
		term := intervalTerm.FindStringSubmatch(rest)
		if term == nil {
			return total, errIntervalForm
		}
		rest = rest[len(term[0]):]
		i := slices.IndexFunc(units, func(u unit) bool { return slices.Contains(u.names, term[2]) })
		if i < 0 {
			i = slices.IndexFunc(units, func(u unit) bool { return slices.Contains(u.names, strings.TrimSuffix(term[2], "s")) })
		}
		if i < 0 {
			return total, errIntervalForm
		}
		count, _ := strconv.ParseFloat(term[1], 64) // one that is too large is refused below
		months := count * float64(units[i].months)
		millis := math.Round(count * float64(units[i].millis))
		const mostMonths, mostMillis = 12 * 1000, 1000 * 366 * 86_400_000
		switch {
		case math.Abs(months+float64(total.months)) > mostMonths || math.Abs(millis+float64(total.millis)) > mostMillis:
			return total, errors.New("it is longer than 1,000 years")
		case months != math.Trunc(months):
			return total, errors.New("write a whole number of months")
		}
		total.months += int64(months)
		total.millis += int64(millis)
	}
	return total, nil
}

// isInterval reports whether an expression is an interval, or a multiple of one.
func isInterval(e sql.Expr) bool {
	switch e := e.(type) {
	case *sql.Interval:
		return true
	case *sql.Cast:
		return e.Shorthand && e.Type == "INTERVAL"
	case *sql.Operation:
		return e.Op == sql.Mul && slices.ContainsFunc(e.Args, isInterval)
	}
	return false
}

// readInterval gives an interval as a span, and the factors that it is multiplied by.
func readInterval(e sql.Expr) (length span, factors []sql.Expr, err error) {
	var text sql.Expr
	var unitName string
	switch e := e.(type) {
	case *sql.Operation:
		i := slices.IndexFunc(e.Args, isInterval)
		length, factors, err = readInterval(e.Args[i])
		return length, append(factors, e.Args[1-i]), err
	case *sql.Cast:
		text = e.Value
	case *sql.Interval:
		text = e.Value
		unitName, _, _ = strings.Cut(e.Unit, "(")
		if strings.Contains(e.Unit, " TO ") {
			return length, nil, errIntervalForm
		}
		if e.Negative {
			factors = append(factors, sql.Int(-1))
		}
	}
	literal, isConstant := text.(*sql.Literal)
	if !isConstant { // as in INTERVAL n DAY
		factors = append(factors, text)
		literal = sql.Int(1)
	}
	length, err = parseSpan(literal.Text + " " + unitName)
	return length, factors, err
}

func wholeNumber(e sql.Expr) (int64, bool) {
	literal, ok := e.(*sql.Literal)
	if !ok || literal.Kind != sql.NumberLiteral {
		return 0, false
	}
	n, err := strconv.ParseInt(literal.Text, 10, 20) // so that no product of it overflows
	return n, err == nil
}

// shift translates a time plus or minus an interval, if the operation is one.
func (t *translator) shift(e *sql.Operation, in scope) (value, bool) {
	i := slices.IndexFunc(e.Args, isInterval)
	if i < 0 || e.Op != sql.Add && (e.Op != sql.Sub || i == 0) {
		return value{}, false
	}
	from := t.expr(e.Args[1-i], in)
	length, factors, err := readInterval(e.Args[i])
	if e.Op == sql.Sub {
		length = span{-length.months, -length.millis}
	}
	var factor sql.Expr
	for _, v := range t.values(factors, in) {
		n, isConstant := wholeNumber(v.Expr)
		switch {
		case isConstant && len(factors) <= 2 && math.Abs(float64(n)*float64(length.millis)) < 1<<53:
			length = span{n * length.months, n * length.millis}
		case v.of.Integral() && factor == nil:
			factor = v.Expr
		default:
			err = fmt.Errorf("it can be multiplied only by one whole number; cast %v to int", v.Expr)
		}
	}
	if err != nil {
		t.fail("cannot use %v: %v", e.Args[i], err)
	}
	if isLiteral(from.Expr) && from.of == pinot.String {
		from = t.toTime(from, false)
	}
	if at, isConstant := from.constant(); isConstant && factor == nil {
		return constant(length.after(at), from.isDate() && length.millis%86_400_000 == 0), true
	}
	return asTimestamp(length.added(from.millis(), factor)), true
}

// after adds the span to a time. A day that the later month lacks becomes its last.
func (s span) after(at time.Time) time.Time {
	moved := at.AddDate(0, int(s.months), 0)
	if moved.Day() != at.Day() { // Go runs on into the next month
		moved = moved.AddDate(0, 0, -moved.Day())
	}
	return time.UnixMilli(moved.UnixMilli() + s.millis).UTC()
}

// added has Pinot add the span, some number of times or once, to a time. The months come first, as in PostgreSQL.
func (s span) added(e, times sql.Expr) sql.Expr {
	add := func(keyword string, n int64) {
		var count sql.Expr = sql.Int(n)
		if times != nil {
			count = sql.Apply(sql.Mul, times, count)
		}
		e = sql.Fn("TIMESTAMPADD", &sql.Keyword{Text: keyword}, count, e)
	}
	if s.months != 0 {
		add("MONTH", s.months)
	}
	if s.millis != 0 {
		longest := units[slices.IndexFunc(units, func(u unit) bool { return u.keyword != "" && u.millis != 0 && s.millis%u.millis == 0 })]
		add(longest.keyword, s.millis/longest.millis)
	}
	return e
}

// differenceCompared restates a - b < interval as a < b + interval, and so for the other comparisons.
func differenceCompared(e *sql.Operation) (sql.Expr, bool) {
	if _, compares := e.Op.Mirror(); !compares || !isInterval(e.Args[1]) {
		return nil, false
	}
	difference, ok := e.Args[0].(*sql.Operation)
	if !ok || difference.Op != sql.Sub {
		return nil, false
	}
	return sql.Apply(e.Op, difference.Args[0], sql.Apply(sql.Add, difference.Args[1], e.Args[1])), true
}
