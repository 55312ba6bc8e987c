package timeexpr

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// estimate brackets the number that Pinot makes of a constant expression. The
// ends differ where engines round or read it differently, so that a plan need not
// know which of them is right.
type estimate struct {
	low, high int64
}

const exactInDouble = 1 << 53

// wholeNumber folds arithmetic on whole numbers that leaves no doubt.
func wholeNumber(e sql.Expr) (int64, bool) {
	isOther := func(e sql.Expr) bool {
		literal, isLiteral := e.(*sql.Literal)
		_, isOperation := e.(*sql.Operation)
		isWhole := isLiteral && literal.Kind == sql.NumberLiteral && plainNumber.MatchString(literal.Text)
		return !isOperation && !isWhole
	}
	if sql.Find(e, isOther) != nil {
		return 0, false
	}
	n, ok := fold(e, Dialect{})
	return n.low, ok && n.low == n.high
}

var plainNumber = regexp.MustCompile(`^-?\d+$`)

// fold estimates a constant: a number, a timestamp, arithmetic, or a function
// that rounds time.
func fold(e sql.Expr, dialect Dialect) (estimate, bool) {
	switch e := e.(type) {
	case *sql.Literal:
		return foldLiteral(e, dialect)
	case *sql.Operation:
		return foldArithmetic(e.Op, e.Args, dialect)
	case *sql.Cast:
		n, ok := fold(e.Value, dialect)
		if e.Type == "TIMESTAMP" {
			return n.asTimestamp(dialect), ok
		}
		return n, ok && (e.Type == "LONG" || e.Type == "BIGINT")
	case *sql.Call:
		if op, ok := e.Operator(); ok {
			return foldArithmetic(op, e.Args, dialect)
		}
		if texts, ok := literalTexts(e.Args); ok && e.Func() == "fromdatetime" && len(texts) >= 2 {
			n, ok := foldDate(texts[0], Pattern(texts[1]), texts[2:])
			return n.asTimestamp(dialect), ok
		}
		operand, apply := conversionOf(e, dialect)
		if apply != nil {
			if n, ok := fold(operand, dialect); ok {
				return foldConversion(n, apply)
			}
		}
	}
	return estimate{}, false
}

func foldLiteral(literal *sql.Literal, dialect Dialect) (estimate, bool) {
	whole, err := strconv.ParseInt(literal.Text, 10, 64)
	if err == nil && literal.Kind != sql.BytesLiteral {
		return estimate{whole, whole}, true
	}
	if literal.Kind == sql.NumberLiteral {
		f, err := strconv.ParseFloat(literal.Text, 64)
		n := estimate{int64(f), int64(f)}
		if float64(n.low) != f {
			n = estimate{n.low - 1, n.high + 1}
		}
		return n, err == nil && f > -exactInDouble && f < exactInDouble
	}
	local, err := dialect.Zone.Parse(literal.Text)
	n := estimate{int64(local), int64(local)}
	utc, _ := pinot.ParseWallClock(literal.Text)
	if dialect.Profile.Has(quirk.ReadsTimestampTextInUTC) {
		// Its planner reads text in UTC, but leaves some of it to the broker's functions.
		n = estimate{min(n.low, int64(utc)), max(n.high, int64(utc))}.asTimestamp(dialect)
	}
	return n, err == nil
}

// asTimestamp allows for the multi-stage engine, which cuts casts to the second.
func (n estimate) asTimestamp(dialect Dialect) estimate {
	if dialect.Profile.Has(quirk.CutsTimestampsToSeconds) && n.low > 0 {
		n.low -= n.low % int64(timerange.Second)
	}
	return n
}

func foldArithmetic(op sql.Operator, args []sql.Expr, dialect Dialect) (estimate, bool) {
	if len(args) != 2 {
		return estimate{}, false
	}
	a, aOK := fold(args[0], dialect)
	b, bOK := fold(args[1], dialect)
	if !aOK || !bOK || a.low < 0 || b.low < 0 || max(a.high, b.high) >= exactInDouble {
		return estimate{}, false
	}
	// The multi-stage engine multiplies small numbers in 32 bits.
	overflows := func(n float64) bool {
		return n >= exactInDouble || dialect.Profile.Has(quirk.OverflowsSmallIntegers) && max(a.high, b.high) < 1<<31 && n >= 1<<31
	}
	switch {
	case op == sql.Add && !overflows(float64(a.high+b.high)):
		return estimate{a.low + b.low, a.high + b.high}, true
	case op == sql.Sub:
		return estimate{a.low - b.high, a.high - b.low}, true
	case op == sql.Mul && !overflows(float64(a.high)*float64(b.high)):
		return estimate{a.low * b.low, a.high * b.high}, true
	case op == sql.Div && b.low > 0:
		return estimate{a.low / b.high, (a.high + b.low - 1) / b.low}, true
	}
	return estimate{}, false
}

func foldDate(text string, pattern Pattern, zoneName []string) (estimate, bool) {
	wall, parsed := pattern.parse(text)
	zone, known := optionalZone(zoneName)
	earliest, latest := zone.Instants(wall)
	return estimate{int64(earliest), int64(latest)}, parsed && known
}

// foldConversion applies a function by finding the unit that it reads.
func foldConversion(n estimate, apply conversion) (estimate, bool) {
	for _, d := range []time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour, 24 * time.Hour} {
		unit := pinot.Unit(d)
		clock, ok := apply(Clock{Grain: timerange.Grain{Width: unit.Span()}, unit: unit})
		low := unit.Instant(n.low)
		high := unit.Instant(n.high)
		if ok && clock.unit != 0 && low >= 0 && high < Storable.End {
			return estimate{clock.unit.Epoch(clock.Grain.Floor(low)), clock.unit.Epoch(clock.Grain.Floor(high))}, true
		}
	}
	return estimate{}, false
}

var isoDuration = regexp.MustCompile(`(?i)^P(?:(\d{1,5})D)?(?:T(?:(\d{1,6})H)?(?:(\d{1,8})M)?(?:(\d{1,9})S)?)?$`)

// PinNow replaces now() and ago() by their values at now, so that every query of a
// plan sees the same clock. It leaves a call that it cannot read.
func PinNow(e sql.Expr, now timerange.Instant) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		call, ok := e.(*sql.Call)
		if !ok {
			return nil
		}
		texts, _ := literalTexts(call.Args)
		switch {
		case call.Func() == "now" && len(call.Args) == 0:
			return sql.Int(int64(now))
		case call.Func() == "ago" && len(texts) == 1:
			if span, ok := parseDuration(texts[0]); ok {
				return sql.Int(int64(now) - int64(span))
			}
		}
		return nil
	})
}

func parseDuration(text string) (span timerange.Span, ok bool) {
	match := isoDuration.FindStringSubmatch(text)
	if match == nil || strings.HasSuffix(strings.ToUpper(text), "T") {
		return 0, false
	}
	for i, unit := range []timerange.Span{timerange.Day, timerange.Hour, timerange.Minute, timerange.Second} {
		if n, err := strconv.Atoi(match[i+1]); err == nil {
			span += timerange.Span(n) * unit
			ok = true
		}
	}
	return span, ok
}
