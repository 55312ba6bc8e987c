package postgres

import (
	"strconv"
	"strings"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// types gives Pinot's type for each of PostgreSQL's names. A DATE is a TIMESTAMP at midnight.
var types = map[string]pinot.DataType{
	"SMALLINT": pinot.Int, "INT2": pinot.Int, "INT": pinot.Int, "INTEGER": pinot.Int, "INT4": pinot.Int,
	"BIGINT": pinot.Long, "INT8": pinot.Long, "LONG": pinot.Long,
	"REAL": pinot.Float, "FLOAT4": pinot.Float,
	"FLOAT": pinot.Double, "FLOAT8": pinot.Double, "DOUBLE": pinot.Double, "DOUBLE PRECISION": pinot.Double,
	"NUMERIC": pinot.BigDecimal, "DECIMAL": pinot.BigDecimal,
	"TEXT": pinot.String, "VARCHAR": pinot.String, "CHARACTER VARYING": pinot.String, "STRING": pinot.String,
	"BOOL": pinot.Boolean, "BOOLEAN": pinot.Boolean,
	"TIMESTAMP": pinot.Timestamp, "TIMESTAMPTZ": pinot.Timestamp, "DATE": pinot.Timestamp,
}

// foreignTypes are the names that Pinot refuses in a CAST, or for DATE passes over without cutting off the time.
var foreignTypes = map[string]bool{
	"INT2": true, "INT4": true, "INT8": true, "FLOAT4": true, "FLOAT8": true, "TEXT": true, "BOOL": true, "TIMESTAMPTZ": true, "DATE": true,
}

// cast translates a cast of a value that has been translated.
func (t *translator) cast(e *sql.Cast, v value) value {
	name, precision, _ := strings.Cut(strings.ToUpper(e.Type), "(")
	target, known := types[name]
	to := func(spelling string) value { return value{Expr: &sql.Cast{Value: v.Expr, Type: spelling}, of: target} }
	switch {
	case !e.Shorthand && !foreignTypes[name]:
		return value{Expr: &sql.Cast{Value: v.Expr, Type: e.Type, Spelling: e.Spelling}, of: target}
	case target == pinot.BigDecimal:
		return t.toNumeric(v, precision)
	case !known || precision != "":
		t.fail("Pinot has no type like %s; cast to int, bigint, float, real, numeric, text, boolean, timestamp or date", e.Type)
		return v
	case target == pinot.Timestamp:
		return t.toTime(v, name == "DATE")
	case target == pinot.String:
		return to("VARCHAR")
	case target.Integral() && mayHaveFraction(v):
		v = rounded(v.Expr, sql.Int(0)) // Pinot would cut the fraction off
	}
	return to(string(target))
}

func mayHaveFraction(v value) bool {
	return v.of == "" || v.of == pinot.Float || v.of == pinot.Double || v.of == pinot.BigDecimal
}

// toNumeric gives a DOUBLE, in which Pinot does its arithmetic, unless the value is a decimal already.
func (t *translator) toNumeric(v value, precision string) value {
	switch {
	case precision == "" && v.of == pinot.BigDecimal:
		return v
	case v.of == pinot.BigDecimal:
		t.fail("Pinot cannot round the BIG_DECIMAL %v exactly; cast it to numeric with no precision, or to float first", v.Expr)
	case v.of != pinot.Double:
		v = value{Expr: &sql.Cast{Value: v.Expr, Type: "DOUBLE"}, of: pinot.Double}
	}
	if precision == "" {
		return v
	}
	_, scale, _ := strings.Cut(strings.TrimSuffix(precision, ")"), ",")
	places, _ := strconv.Atoi(strings.TrimSpace(scale)) // there are none unless they are given
	return rounded(v.Expr, sql.Int(int64(places)))
}

// toTime casts to a timestamp, or to the start of its day.
func (t *translator) toTime(v value, day bool) value {
	if literal, ok := v.Expr.(*sql.Literal); ok && literal.Kind != sql.NumberLiteral && literal.Kind != sql.NullLiteral {
		at, err := pinot.ParseWallClock(strings.Replace(literal.Text, "T", " ", 1))
		if err != nil {
			t.fail("%v", err)
		}
		return constant(at.Time(), day)
	}
	e := v.millis()
	if day {
		e = sql.Fn("DATETRUNC", sql.Str("DAY"), e)
	}
	return asTimestamp(e)
}
