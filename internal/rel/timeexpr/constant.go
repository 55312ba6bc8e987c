package timeexpr

import (
	"cmp"
	"regexp"
	"slices"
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

// wholeNumber folds arithmetic on whole numbers that leaves no doubt. That depends on the
// engine, since one of them lets a product such as 30 * 86400000 overflow.
func wholeNumber(e sql.Expr, dialect Dialect) (int64, bool) {
	isOther := func(e sql.Expr) bool {
		literal, isLiteral := e.(*sql.Literal)
		_, isOperation := e.(*sql.Operation)
		isWhole := isLiteral && literal.Kind == sql.NumberLiteral && plainNumber.MatchString(literal.Text)
		return !isOperation && !isWhole
	}
	if sql.Find(e, isOther) != nil {
		return 0, false
	}
	n, ok := fold(e, Dialect{Profile: dialect.Profile})
	return n.low, ok && n.low == n.high
}

var plainNumber = regexp.MustCompile(`^-?\d+$`)

// Constants are the values of expressions that read no column, by the expressions' text.
type Constants map[string]*sql.Literal

// resolve gives the literal that is known for an expression, or else the expression.
func (c Constants) resolve(e sql.Expr) sql.Expr {
	if len(c) > 0 && c[e.String()] != nil {
		return c[e.String()]
	}
	return e
}

// fold estimates a constant. The broker's value serves for one that Decant cannot compute.
func fold(e sql.Expr, dialect Dialect) (estimate, bool) {
	n, ok := compute(e, dialect)
	if ok {
		return n, true
	}
	if literal, known := dialect.Constants.resolve(e).(*sql.Literal); known {
		return foldLiteral(literal, dialect)
	}
	return estimate{}, false
}

// compute folds a number, a timestamp, arithmetic, or a function that rounds or moves time.
func compute(e sql.Expr, dialect Dialect) (estimate, bool) {
	switch e := e.(type) {
	case *sql.Literal:
		return foldLiteral(e, dialect)
	case *sql.Interval:
		count, name, simple := e.Simple()
		millis := count * int64(truncations[strings.ToLower(name)].Width)
		return estimate{millis, millis}, simple && millis > 0 && dialect.Profile.Has(quirk.ReadsIntervals)
	case *sql.Operation:
		n, ok := foldArithmetic(e.Op, e.Args, dialect)
		if slices.ContainsFunc(e.Args, isInterval) {
			return n.asTimestamp(dialect), ok
		}
		return n, ok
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
		if unit, ok := unitOf(e, "dateadd", "timestampadd"); ok {
			return foldAddition(unit, e.Args[1], e.Args[2], dialect)
		}
		if texts, ok := literalTexts(e.Args, dialect); ok && e.Func() == "fromdatetime" && len(texts) >= 2 {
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

func isInterval(e sql.Expr) bool {
	_, ok := e.(*sql.Interval)
	return ok
}

// foldAddition moves a time by some steps of a unit.
func foldAddition(unit timerange.Grain, steps, from sql.Expr, dialect Dialect) (estimate, bool) {
	count, whole := wholeNumber(steps, dialect)
	n, ok := fold(from, dialect)
	n = n.asTimestamp(dialect)
	low := timerange.Instant(n.low)
	high := timerange.Instant(n.high)
	if !whole || !ok || count != int64(int32(count)) || low < Storable.Start || high > Storable.End {
		return estimate{}, false
	}
	shift := count * int64(unit.Width)
	if unit.Months > 0 {
		// A day that the later month lacks becomes its last, so times on two days may change places.
		day := truncations["day"]
		if day.Floor(low) != day.Floor(high) || count != int64(int16(count)) {
			return estimate{}, false
		}
		shift = int64(addMonths(low, int(count)*unit.Months) - low)
	}
	return estimate{n.low + shift, n.high + shift}.asTimestamp(dialect), true
}

func addMonths(t timerange.Instant, months int) timerange.Instant {
	from := t.Time()
	moved := from.AddDate(0, months, 0)
	if moved.Day() != from.Day() { // Go runs on into the next month
		moved = moved.AddDate(0, 0, -moved.Day())
	}
	return timerange.At(moved)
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
	return foldText(literal.Text, dialect)
}

// isoTimestamp has the date, the separator, the minute, the second and the offset.
var isoTimestamp = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)([T ])(\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)?(Z|[+-](?:0\d|1[0-4]):[0-5]\d)?$`)

func foldText(text string, dialect Dialect) (estimate, bool) {
	match := isoTimestamp.FindStringSubmatch(text)
	if match != nil && dialect.Profile.Has(quirk.ReadsISOTimestamps) {
		text = match[1] + " " + match[3] + cmp.Or(match[4], ":00")
		offset := match[5]
		if offset != "" {
			t, err := time.Parse(time.DateTime+"Z07:00", text+offset)
			return estimate{t.UnixMilli(), t.UnixMilli()}.asTimestamp(dialect), err == nil
		}
	}
	local, err := dialect.Zone.Parse(text)
	n := estimate{int64(local), int64(local)}
	utc, _ := pinot.ParseWallClock(text)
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
		if ok && clock.unit != 0 && !clock.moved() && low >= 0 && high < Storable.End {
			return estimate{clock.unit.Epoch(clock.Grain.Floor(low)), clock.unit.Epoch(clock.Grain.Floor(high))}, true
		}
	}
	return estimate{}, false
}
