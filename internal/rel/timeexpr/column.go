// Package timeexpr understands Pinot's expressions over time: how a time column
// encodes an instant, which steps of time an expression tells apart, and where a
// comparison changes its answer.
//
// Decant never evaluates such an expression for a row. It proves that the
// expression is constant over each grain of a view, and then lets Pinot evaluate
// it on the grain's first instant.
package timeexpr

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Storable is the time that Pinot accepts in a table's time column. Views hold
// nothing outside it; those rows are always read from the base table.
var Storable = timerange.Range{
	Start: timerange.At(time.Date(1971, 1, 1, 0, 0, 0, 0, time.UTC)),
	End:   timerange.At(time.Date(2071, 1, 1, 0, 0, 0, 0, time.UTC)),
}

// Column is a base table's column of instants: epoch numbers in a Unit, or dates
// in a Pattern that sorts as time does.
type Column struct {
	Name    string         `json:"name"`
	Type    pinot.DataType `json:"type"`
	Unit    pinot.Unit     `json:"unitNanos,omitempty"`
	Pattern Pattern        `json:"pattern,omitempty"`
}

// ColumnOf reads a field's format.
func ColumnOf(field pinot.Field) (Column, error) {
	column := Column{Name: field.Name, Type: field.Type, Unit: pinot.Millis}
	if field.Type == pinot.Timestamp {
		return column, nil
	}
	format, ok := parseFormat(field.Format)
	column.Unit = format.unit
	column.Pattern = format.pattern
	_, sortable := format.pattern.layout()
	epoch := format.unit != 0 && field.Type.Integral()
	dated := sortable && format.zone == timerange.Zone{} && (field.Type.Integral() || field.Type == pinot.String)
	if !ok || !epoch && !dated {
		return Column{}, fmt.Errorf("column %s (%s, format %q) is not a TIMESTAMP, an INT or LONG epoch, "+
			"or a UTC date that runs from the year down, such as yyyyMMdd or yyyy-MM-dd'T'HH:mm:ss'Z'", field.Name, field.Type, field.Format)
	}
	return column, nil
}

// Resolution is the smallest step that the column tells apart, down to a millisecond.
func (c Column) Resolution() timerange.Grain {
	if c.Pattern != "" {
		grain, _ := c.Pattern.grain()
		return grain
	}
	return timerange.Grain{Width: c.Unit.Span()}
}

// Value is what the column holds for a row at t.
func (c Column) Value(t timerange.Instant) pinot.Value {
	switch {
	case c.Type == pinot.Timestamp:
		return pinot.Time(t)
	case c.Pattern == "":
		return pinot.Whole(c.Unit.Epoch(t))
	}
	layout, _ := c.Pattern.layout()
	text := t.Time().Format(layout)
	n, err := strconv.ParseInt(text, 10, 64)
	if err == nil && c.Type != pinot.String {
		return pinot.Whole(n)
	}
	return pinot.Text(text)
}

// Instant reads a value of the column from its text.
func (c Column) Instant(text string) (timerange.Instant, bool) {
	if c.Pattern != "" {
		return c.Pattern.parse(text)
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return c.Unit.Instant(n), err == nil
}

// Filter is the predicate that keeps the rows in set, or nil if that is all of
// them. It names the column given, which is c or a copy of it.
func (c Column) Filter(name string, set timerange.Set) sql.Expr {
	var ranges []sql.Expr
	for _, r := range set {
		bounds := sql.Apply(sql.And, c.bound(name, sql.Ge, r.Start), c.bound(name, sql.Lt, r.End))
		if bounds == nil {
			return nil
		}
		ranges = append(ranges, bounds)
	}
	return sql.Apply(sql.Or, ranges...)
}

func (c Column) bound(name string, op sql.Operator, t timerange.Instant) sql.Expr {
	if !t.Finite() {
		return nil
	}
	value := c.Value(c.Resolution().Ceil(t))
	if value.Kind() == pinot.TextKind {
		return sql.Apply(op, sql.Col(name), sql.Str(value.Text()))
	}
	return sql.Apply(op, sql.Col(name), sql.Int(value.Int()))
}

// Millis is an expression that gives the named column in epoch milliseconds.
func (c Column) Millis(name string) sql.Expr {
	if c.Unit == pinot.Millis {
		return sql.Col(name)
	}
	return sql.Fn("dateTimeConvert", sql.Col(name), sql.Str(c.Format()), sql.Str("1:MILLISECONDS:EPOCH"), sql.Str("1:MILLISECONDS"))
}

// Format is the column's format, as a schema gives it.
func (c Column) Format() string {
	switch {
	case c.Type == pinot.Timestamp:
		return "1:MILLISECONDS:TIMESTAMP"
	case c.Pattern != "":
		return "1:DAYS:SIMPLE_DATE_FORMAT:" + string(c.Pattern)
	}
	return c.Unit.String() + ":EPOCH"
}

// format is a parsed date-time format: a unit, or a pattern in a zone.
type format struct {
	unit    pinot.Unit
	pattern Pattern
	zone    timerange.Zone
}

// parseFormat reads both spellings: 1:DAYS:EPOCH and EPOCH|DAYS|1.
func parseFormat(text string) (format, bool) {
	var kind, size, unit, pattern, zone string
	parts := strings.SplitN(text+"::", ":", 4)
	if text != "" && text[0] >= '0' && text[0] <= '9' {
		size = parts[0]
		unit = parts[1]
		kind = parts[2]
		pattern, zone, _ = strings.Cut(strings.TrimRight(parts[3], ":"), " tz(")
		zone = strings.TrimSuffix(zone, ")")
	} else {
		parts = strings.Split(text+"||", "|")
		kind = parts[0]
		unit = parts[1]
		size = parts[2]
		pattern = parts[1]
		zone = parts[2]
	}
	switch {
	case kind == "TIMESTAMP" || kind == "EPOCH" && unit == "":
		return format{unit: pinot.Millis}, true
	case kind == "EPOCH":
		if size == "" {
			size = "1"
		}
		scaled, ok := parseLength(size, unit)
		return format{unit: scaled}, ok
	case kind != "SIMPLE_DATE_FORMAT" || pattern == "":
		return format{}, false
	case zone == "":
		return format{pattern: Pattern(pattern)}, true
	}
	loaded, err := timerange.LoadZone(zone)
	// Here Java reads a bare offset as UTC.
	return format{pattern: Pattern(pattern), zone: loaded}, err == nil && !strings.Contains(zone, ":")
}

func parseLength(size, name string) (pinot.Unit, bool) {
	n, err := strconv.ParseInt(size, 10, 64)
	unit, ok := pinot.ParseUnit(name)
	if err != nil || !ok {
		return 0, false
	}
	return scale(unit, n)
}

// scale multiplies a unit, if the result divides, or is divided by, a millisecond.
func scale(unit pinot.Unit, n int64) (pinot.Unit, bool) {
	const longest = pinot.Unit(100 * 366 * 24 * time.Hour)
	if n <= 0 || unit <= 0 || n > int64(longest/unit) {
		return 0, false
	}
	scaled := unit * pinot.Unit(n)
	return scaled, scaled%pinot.Millis == 0 || pinot.Millis%scaled == 0
}
