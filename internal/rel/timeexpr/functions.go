package timeexpr

import (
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

// A conversion is what a function does to the Clock of its operand.
type conversion func(Clock) (Clock, bool)

func (first conversion) then(second conversion) conversion {
	return func(c Clock) (Clock, bool) {
		if c, ok := first(c); ok {
			return second(c)
		}
		return Clock{}, false
	}
}

var millisecond = timerange.Grain{Width: timerange.Millisecond}

// truncations are the units of dateTrunc.
var truncations = map[string]timerange.Grain{
	"millisecond": millisecond,
	"second":      {Width: timerange.Second},
	"minute":      {Width: timerange.Minute},
	"hour":        {Width: timerange.Hour},
	"day":         {Width: timerange.Day},
	"week":        timerange.Weekly,
	"month":       {Months: 1},
	"quarter":     {Months: 3},
	"year":        {Months: 12},
}

// parts maps each function that picks a field of a date to the unit that it changes with.
var parts = map[string]string{
	"second": "second", "minute": "minute", "hour": "hour", "month": "month", "monthofyear": "month",
	"quarter": "quarter", "year": "year",
	"day": "day", "dayofmonth": "day", "dayofweek": "day", "dow": "day", "dayofyear": "day", "doy": "day",
	"week": "week", "weekofyear": "week", "yearofweek": "week", "yow": "week",
}

// conversionOf finds the operand of e that may be a time, and what e does to it.
func conversionOf(e sql.Expr, dialect Dialect) (sql.Expr, conversion) {
	switch e := e.(type) {
	case *sql.Cast:
		return e.Value, cast(e.Type, dialect)
	case *sql.Extract:
		return e.Value, part(strings.ToLower(e.Field), nil)
	case *sql.Operation:
		return arithmetic(e.Op, e.Args, dialect, dialect.Profile.Has(quirk.DividesIntegers))
	case *sql.Call:
		if op, ok := e.Operator(); ok {
			return arithmetic(op, e.Args, dialect, false) // as functions, both engines use doubles
		}
		if unit, ok := unitOf(e, "dateadd", "timestampadd"); ok {
			return e.Args[2], later(unit, e.Args[1], dialect)
		}
		args := e.Args
		if e.Func() == "datetrunc" && len(args) > 1 {
			args = append([]sql.Expr{args[1], args[0]}, args[2:]...)
		}
		if len(args) > 0 {
			if texts, ok := literalTexts(args[1:], dialect); ok {
				return args[0], function(e.Func(), texts)
			}
		}
	}
	return nil, nil
}

func literalTexts(args []sql.Expr, dialect Dialect) ([]string, bool) {
	texts := make([]string, len(args))
	for i, arg := range args {
		if literal, ok := arg.(*sql.Literal); ok {
			texts[i] = literal.Text
		} else if n, ok := wholeNumber(arg, dialect); ok {
			texts[i] = strconv.FormatInt(n, 10)
		} else {
			return nil, false
		}
	}
	return texts, true
}

// unitOf reads the unit of a call of one of some functions, which take a unit and two values.
func unitOf(call *sql.Call, functions ...string) (unit timerange.Grain, ok bool) {
	if len(call.Args) != 3 || !slices.Contains(functions, call.Func()) {
		return unit, false
	}
	switch name := call.Args[0].(type) {
	case *sql.Keyword:
		unit, ok = truncations[strings.ToLower(name.Text)]
	case *sql.Literal:
		unit, ok = truncations[strings.ToLower(name.Text)]
	}
	return unit, ok
}

// later adds some steps of one length to epoch milliseconds.
func later(unit timerange.Grain, steps sql.Expr, dialect Dialect) conversion {
	n, whole := wholeNumber(steps, dialect)
	return func(c Clock) (Clock, bool) {
		if !whole || unit.Width == 0 || n != int64(int32(n)) || c.unit != pinot.Millis || c.fraction {
			return Clock{}, false
		}
		// The type differs by engine, so these claim the least.
		c.real = true
		c.timestamp = true
		return c.compute(sql.Add, n*int64(unit.Width))
	}
}

// leading keeps the first characters of a date's text.
func leading(characters string) conversion {
	n, _ := strconv.Atoi(characters)
	return func(c Clock) (Clock, bool) {
		prefix, ok := c.pattern.prefix(n)
		if !ok {
			return Clock{}, false
		}
		grain, _ := prefix.grain()
		c, ok = c.floor(grain)
		c.pattern = prefix
		c.raw = false
		return c, ok
	}
}

// parsedISO reads back text that names its zone.
func parsedISO(c Clock) (Clock, bool) {
	if !c.pattern.instant() {
		return Clock{}, false
	}
	return parsed(c.pattern)(c)
}

// function is the conversion of a call, given its arguments other than the time.
func function(name string, args []string) conversion {
	switch {
	case name == "datetrunc":
		return dateTrunc(args)
	case name == "datetimeconvert" && (len(args) == 3 || len(args) == 4):
		return dateTimeConvert(args)
	case name == "timeconvert" && len(args) == 2:
		from, _ := pinot.ParseUnit(args[0])
		if to, ok := pinot.ParseUnit(args[1]); ok && from != 0 {
			return round(from, millisecond, to)
		}
	case name == "round" && len(args) == 1:
		return roundToMultiple(args[0])
	case name == "floor" && len(args) == 0:
		return func(c Clock) (Clock, bool) {
			whole, ok := c.as(c.unit)
			whole.real = c.real
			return whole, ok
		}
	case name == "todatetime" && len(args) > 0:
		if zone, ok := optionalZone(args[1:]); ok {
			return printed(Pattern(args[0]), zone)
		}
	case name == "fromdatetime" && len(args) == 1:
		return parsed(Pattern(args[0]))
	case name == "fromiso8601" && len(args) == 0:
		return parsedISO
	case name == "substr" && len(args) == 2 && args[0] == "0":
		return leading(args[1])
	case (name == "left" || name == "leftsubstr") && len(args) == 1:
		return leading(args[0])
	case name == "totimestamp" || name == "fromtimestamp":
		return retype(name == "totimestamp")
	case epochFunction.MatchString(name):
		return epoch(epochFunction.FindStringSubmatch(name), args)
	}
	return part(name, args)
}

func optionalZone(args []string) (timerange.Zone, bool) {
	if len(args) == 0 {
		return timerange.Zone{}, true
	}
	zone, err := timerange.LoadZone(args[0])
	return zone, err == nil && len(args) == 1
}

func part(name string, args []string) conversion {
	if zone, ok := optionalZone(args); ok && parts[name] != "" {
		return describe(truncations[parts[name]], zone, "")
	}
	return nil
}

// dateTrunc takes the unit, then optionally the input unit, zone and output unit.
func dateTrunc(args []string) conversion {
	if len(args) == 0 || len(args) > 4 {
		return nil
	}
	all := []string{"", "MILLISECONDS", "UTC", ""}
	if copy(all, args) < 4 {
		all[3] = all[1]
	}
	grain, known := truncations[strings.ToLower(all[0])]
	from, _ := pinot.ParseUnit(all[1])
	to, _ := pinot.ParseUnit(all[3])
	zone, err := timerange.LoadZone(all[2])
	if !known || from == 0 || to == 0 || err != nil {
		return nil
	}
	return round(from, grain.In(zone), to)
}

// dateTimeConvert takes the input format, the output format, the granularity and
// optionally a zone to round in.
func dateTimeConvert(args []string) conversion {
	from, fromOK := parseFormat(args[0])
	to, toOK := parseFormat(args[1])
	zone, zoneOK := optionalZone(args[3:])
	size, name, colon := strings.Cut(args[2], ":")
	if !colon {
		name, size, _ = strings.Cut(args[2], "|")
	}
	length, lengthOK := parseLength(size, name)
	if !fromOK || !toOK || !zoneOK || !lengthOK || from.zone != (timerange.Zone{}) {
		return nil
	}
	read := round(from.unit, millisecond, pinot.Millis)
	if from.pattern != "" {
		read = parsed(from.pattern)
	}
	grain := timerange.Grain{Width: length.Span()}
	// For text, and in a zone, Pinot rounds a field of the date instead of the epoch.
	// That is the same only for sizes that divide the next larger field.
	unit, _ := pinot.ParseUnit(name)
	byField := to.pattern != "" || len(args) == 4
	if byField && nextField[time.Duration(unit)]%time.Duration(length) != 0 {
		return nil
	}
	if to.pattern == "" {
		return read.then(round(pinot.Millis, grain.In(zone), to.unit))
	}
	if len(args) == 3 {
		zone = to.zone
	}
	return read.then(round(pinot.Millis, grain.In(zone), pinot.Millis)).then(printed(to.pattern, to.zone))
}

var nextField = map[time.Duration]time.Duration{
	time.Nanosecond: 1, time.Microsecond: 1, time.Millisecond: time.Second, time.Second: time.Minute,
	time.Minute: time.Hour, time.Hour: 24 * time.Hour, 24 * time.Hour: 24 * time.Hour,
}

var epochFunction = regexp.MustCompile(`^(to|from)epoch(seconds|minutes|hours|days)(rounded|bucket|)$`)

func epoch(match, args []string) conversion {
	direction := match[1]
	name := match[2]
	variant := match[3]
	if variant == "" {
		args = append(args, "1")
	}
	unit, _ := pinot.ParseUnit(name)
	if len(args) != 1 {
		return nil
	}
	length, ok := parseLength(args[0], name)
	switch {
	case !ok:
		return nil
	case direction == "from":
		return round(length, millisecond, pinot.Millis)
	case variant == "bucket":
		unit = length
	}
	return round(pinot.Millis, timerange.Grain{Width: length.Span()}, unit)
}

func roundToMultiple(text string) conversion {
	n, _ := strconv.ParseInt(text, 10, 64)
	return func(c Clock) (Clock, bool) {
		length, ok := scale(c.unit, n)
		if !ok || length < pinot.Millis {
			return Clock{}, false
		}
		return round(c.unit, timerange.Grain{Width: length.Span()}, c.unit)(c)
	}
}

func printed(pattern Pattern, zone timerange.Zone) conversion {
	grain, known := pattern.grain()
	return func(c Clock) (Clock, bool) {
		if !known {
			return Clock{}, false
		}
		return describe(grain, zone, pattern)(c)
	}
}

// parsed reads dates back, as if they were in UTC.
func parsed(pattern Pattern) conversion {
	return func(c Clock) (Clock, bool) {
		_, sortable := pattern.layout()
		ok := sortable && c.pattern == pattern
		c.unit = pinot.Millis
		c.pattern = ""
		return c, ok
	}
}

func retype(timestamp bool) conversion {
	return func(c Clock) (Clock, bool) {
		whole, ok := c.as(c.unit)
		whole.timestamp = timestamp
		return whole, ok
	}
}

func cast(to string, dialect Dialect) conversion {
	return func(c Clock) (Clock, bool) {
		offset, fixed := dialect.Zone.Offset()
		switch {
		case to == "TIMESTAMP" && c.pattern.instant() && dialect.Profile.Has(quirk.ReadsISOTimestamps):
			return conversion(parsedISO).then(retype(true))(c)
		case (to == "BIGINT" || to == "LONG") && c.fraction && !c.real:
			return c, true // the planner drops the cast, since it takes the quotient for a whole number
		case to == "TIMESTAMP" && (c.pattern == "yyyy-MM-dd HH:mm:ss" || c.pattern == "yyyy-MM-dd HH:mm:ss.SSS") && fixed:
			c.shift -= offset // the server reads the text in its own zone
			return parsed(c.pattern).then(retype(true))(c)
		case to == "TIMESTAMP" || to == "LONG" || to == "BIGINT":
			return retype(to == "TIMESTAMP")(c)
		}
		return Clock{}, false
	}
}

// arithmetic follows a time through a change of unit or a shift. Pinot computes
// these in doubles, which hold milliseconds exactly but not nanoseconds.
func arithmetic(op sql.Operator, args []sql.Expr, dialect Dialect, dividesIntegers bool) (sql.Expr, conversion) {
	if len(args) != 2 {
		return nil, nil
	}
	operand := args[0]
	other := args[1]
	if _, constant := wholeNumber(operand, dialect); constant && (op == sql.Add || op == sql.Mul) {
		operand, other = other, operand
	}
	if remainder, ok := other.(*sql.Operation); ok && op == sql.Sub && remainder.Op == sql.Mod && remainder.Args[0].String() == operand.String() {
		op = sql.Mod
		other = remainder.Args[1] // x - x % n rounds x down
	} else if op == sql.Mod {
		return nil, nil
	}
	n, ok := wholeNumber(other, dialect)
	if !ok {
		return nil, nil
	}
	return operand, func(c Clock) (Clock, bool) {
		if c.unit < pinot.Millis || c.fraction {
			return Clock{}, false
		}
		integerDivision := dividesIntegers && !c.real
		c, ok := c.compute(op, n)
		c.real = !integerDivision
		c.timestamp = false
		return c, ok
	}
}

func (c Clock) compute(op sql.Operator, n int64) (Clock, bool) {
	var ok bool
	switch op {
	case sql.Mod:
		return roundToMultiple(strconv.FormatInt(n, 10))(c)
	case sql.Mul:
		ok = n > 0 && int64(c.unit/pinot.Millis)%n == 0
		if ok {
			c.unit /= pinot.Unit(n)
		}
	case sql.Div:
		c.unit, ok = scale(c.unit, n)
		c.fraction = true
	case sql.Sub:
		return c.compute(sql.Add, -n)
	case sql.Add:
		const year = 366 * timerange.Instant(timerange.Day)
		shift := c.unit.Instant(n)
		c.shift += timerange.Span(shift)
		ok = shift > -year && shift < year
	}
	return c, ok
}
