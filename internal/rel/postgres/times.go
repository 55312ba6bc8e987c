package postgres

import (
	"slices"
	"strings"
	"time"

	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

var epochMillis = &timeexpr.Column{Type: pinot.Long, Unit: pinot.Millis}

// instant is a time that the translation has computed, in epoch milliseconds.
func instant(e sql.Expr) value {
	return value{Expr: e, of: pinot.Long, clock: epochMillis, moved: true}
}

// asTimestamp types a computed time alike on both engines. One that reads no column stays a
// number, which every release compares with both numbers and timestamps.
func asTimestamp(e sql.Expr) value {
	readsColumn := func(e sql.Expr) bool {
		switch e.(type) {
		case *sql.Column, *sql.Subquery:
			return true
		}
		return false
	}
	if sql.Find(e, readsColumn) == nil {
		return instant(e)
	}
	if cast, ok := e.(*sql.Cast); !ok || cast.Type != "TIMESTAMP" {
		e = &sql.Cast{Value: e, Type: "TIMESTAMP"}
	}
	return value{Expr: e, of: pinot.Timestamp, moved: true}
}

// inMillis reports whether the value is known to be a time that Pinot's functions read as it is.
func (v value) inMillis() bool {
	return v.of == pinot.Timestamp || v.clock != nil && v.clock.Unit == pinot.Millis
}

// millis gives a time as Pinot's functions read it. A number with no format is taken for epoch milliseconds.
func (v value) millis() sql.Expr {
	at, isConstant := v.constant()
	switch {
	case isConstant:
		return sql.Int(at.UnixMilli())
	case v.inMillis():
	case v.clock != nil:
		return sql.Fn("dateTimeConvert", v.Expr, sql.Str(v.clock.Format()), sql.Str("1:MILLISECONDS:EPOCH"), sql.Str("1:MILLISECONDS"))
	case v.of == pinot.String:
		return &sql.Cast{Value: v.Expr, Type: "TIMESTAMP"}
	}
	return v.Expr
}

// constant reads a DATE or a TIMESTAMP literal.
func (v value) constant() (time.Time, bool) {
	literal, ok := v.Expr.(*sql.Literal)
	if !ok || literal.Kind != sql.DateLiteral && literal.Kind != sql.TimestampLiteral {
		return time.Time{}, false
	}
	at, err := pinot.ParseWallClock(literal.Text)
	return at.Time(), err == nil
}

func (v value) isDate() bool {
	literal, ok := v.Expr.(*sql.Literal)
	return ok && literal.Kind == sql.DateLiteral
}

// constant writes a time as a TIMESTAMP literal, or its day as a DATE literal.
func constant(at time.Time, day bool) value {
	literal := &sql.Literal{Kind: sql.TimestampLiteral, Text: at.Format("2006-01-02 15:04:05.999")}
	if day {
		literal = &sql.Literal{Kind: sql.DateLiteral, Text: at.Format(time.DateOnly)}
	}
	return value{Expr: literal, of: pinot.Timestamp}
}

// addDays folds a DATE plus or minus a number of days.
func addDays(op sql.Operator, args []value) (value, bool) {
	at, _ := args[0].constant()
	days, whole := wholeNumber(args[1].Expr)
	if !args[0].isDate() || !whole || op == sql.Mul {
		return value{}, false
	}
	if op == sql.Sub {
		days = -days
	}
	return constant(at.AddDate(0, 0, int(days)), true), true
}

// compare translates a comparison, whose operands it has hold their times in one way. The single-stage engine
// would compare a date's text with a number, or seconds with milliseconds.
func (t *translator) compare(op sql.Operator, args []value) sql.Expr {
	if slices.ContainsFunc(args, func(v value) bool { return v.moved }) {
		return t.compareMillis(op, args)
	}
	varies := slices.IndexFunc(args, func(v value) bool { return !isLiteral(v.Expr) })
	if varies < 0 || !slices.ContainsFunc(args, func(v value) bool { _, isConstant := v.constant(); return isConstant }) {
		return sql.Apply(op, exprsOf(args)...)
	}
	other := args[varies]
	if _, plain := other.Expr.(*sql.Column); !plain && other.clock == epochMillis {
		return t.compareMillis(op, args)
	}
	for i, v := range args {
		if at, isConstant := v.constant(); isConstant {
			args[i] = t.like(other, v, at)
		}
	}
	return sql.Apply(op, exprsOf(args)...)
}

func isLiteral(e sql.Expr) bool {
	_, ok := e.(*sql.Literal)
	return ok
}

// compareMillis compares times as epoch milliseconds or timestamps. The multi-stage engine mixes those
// two only in a comparison of two values, and not in BETWEEN or IN.
func (t *translator) compareMillis(op sql.Operator, args []value) sql.Expr {
	var times []sql.Expr
	for _, v := range args {
		if isLiteral(v.Expr) && v.of == pinot.String {
			v = t.toTime(v, false)
		}
		times = append(times, v.millis())
	}
	if _, binary := op.Mirror(); binary {
		return sql.Apply(op, times...)
	}
	if _, plain := times[0].(*sql.Column); plain && op == sql.Between { // which keeps the column's index in use
		return sql.Apply(sql.And, sql.Apply(sql.Ge, times[0], times[1]), sql.Apply(sql.Le, times[0], times[2]))
	}
	for i, e := range times {
		if !isLiteral(e) {
			times[i] = &sql.Cast{Value: e, Type: "LONG"}
		}
	}
	return sql.Apply(op, times...)
}

// like writes a constant time as the other side of its comparison holds times.
func (t *translator) like(other, literal value, at time.Time) value {
	switch {
	case other.of == pinot.Timestamp:
		return constant(at, false) // an early release reads no date here
	case other.clock == nil && other.of == pinot.String && literal.isDate():
		return value{Expr: sql.Str(at.Format(time.DateOnly))} // the multi-stage engine cannot plan a range of dates
	case other.clock == nil:
		return literal
	case other.clock.Resolution().Floor(timerange.At(at)) != timerange.At(at):
		t.fail("%v counts in steps of %v, so it cannot be compared with %v; write a time that begins a step", other.Expr, other.clock.Resolution(), literal.Expr)
	}
	stored := other.clock.Value(timerange.At(at))
	if stored.Kind() == pinot.TextKind {
		return value{Expr: sql.Str(stored.Text())}
	}
	return value{Expr: sql.Int(stored.Int())}
}

// extract leaves to Pinot every field but EPOCH, which it lacks.
func (t *translator) extract(e *sql.Extract, in scope) value {
	if e.Field != "EPOCH" {
		return value{Expr: &sql.Extract{Field: e.Field, Value: t.expr(e.Value, in).Expr}, of: pinot.Long}
	}
	number := func(e sql.Expr) sql.Expr { return &sql.Cast{Value: t.expr(e, in).millis(), Type: "LONG"} }
	var millis sql.Expr
	if difference, ok := e.Value.(*sql.Operation); ok && difference.Op == sql.Sub && !isInterval(difference.Args[1]) {
		millis = sql.Apply(sql.Sub, number(difference.Args[0]), number(difference.Args[1]))
	} else {
		millis = number(e.Value)
	}
	return value{Expr: sql.Apply(sql.Div, &sql.Cast{Value: millis, Type: "DOUBLE"}, sql.Int(1000)), of: pinot.Double}
}

// dateParts gives Pinot's function for each field of date_part.
var dateParts = map[string]string{
	"YEAR": "year", "QUARTER": "quarter", "MONTH": "month", "WEEK": "weekOfYear", "DAY": "dayOfMonth", "DOY": "dayOfYear",
	"ISODOW": "dayOfWeek", "DOW": "dayOfWeek", "HOUR": "hour", "MINUTE": "minute",
}

func (t *translator) datePart(e *sql.Call, in scope) value {
	var field string
	if literal, ok := e.Args[0].(*sql.Literal); ok {
		field = strings.ToUpper(literal.Text)
	}
	if field == "EPOCH" {
		return t.extract(&sql.Extract{Field: field, Value: e.Args[1]}, in)
	}
	if dateParts[field] == "" {
		t.fail("date_part takes 'year', 'quarter', 'month', 'week', 'day', 'doy', 'dow', 'isodow', 'hour', 'minute' or 'epoch', and not %v", e.Args[0])
	}
	var part sql.Expr = sql.Fn(dateParts[field], t.expr(e.Args[1], in).millis())
	if field == "DOW" { // Sunday is 7 to Pinot
		part = &sql.Cast{Value: sql.Apply(sql.Mod, part, sql.Int(7)), Type: "INT"}
	}
	return value{Expr: part, of: pinot.Long}
}
