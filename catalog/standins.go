package catalog

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// Pinot's ingestion alters some values that its queries can give: it turns NaN into a
// null and -0.0 into 0.0, and cuts a text at a NUL. A part holds a stand-in for each, and
// a query turns that back. The stand-ins are stored, so they can never change.
const (
	// Both numbers are exact as a FLOAT too.
	nanStandIn       = -0x1.9e3778p126
	minusZeroStandIn = -0x1.b7e152p126
	// Unicode keeps these characters for a program's own use.
	nulStandIn = "\ufdd0\ufdef\ufdd0"
)

// StandIn gives what is stored in the place of a value that Pinot would alter.
func StandIn(v pinot.Value) pinot.Value {
	switch {
	case v.Kind() == pinot.TextKind:
		return pinot.Text(strings.ReplaceAll(v.Text(), "\x00", nulStandIn))
	case math.IsNaN(v.Float()):
		return pinot.Real(nanStandIn)
	}
	return pinot.Real(minusZeroStandIn)
}

// CheckNotStandIn fails for a true value that would be read back as another.
func CheckNotStandIn(v pinot.Value) error {
	if v == pinot.Real(nanStandIn) || v == pinot.Real(minusZeroStandIn) || strings.Contains(v.Text(), nulStandIn) {
		return fmt.Errorf("the value %v cannot be stored, since it stands for another in a view", v)
	}
	return nil
}

// StoredValue reads a column's true value from some parts of the storage table.
func (v *View) StoredValue(name string, parts ...Part) sql.Expr {
	column := sql.Col(name)
	if !slices.ContainsFunc(parts, func(part Part) bool { return part.StandIns.Has(name) }) {
		return column
	}
	field, _ := v.Storage.Schema.Field(name)
	if field.Type == pinot.String {
		return sql.Fn("replace", column, sql.Str(nulStandIn), sql.Fn("chr", sql.Int(0)))
	}
	// Neither engine has a literal for NaN or -0.0, so they are computed.
	number := &sql.Cast{Value: column, Type: "DOUBLE"}
	zero := sql.Apply(sql.Sub, number, number)
	is := func(standIn float64) sql.Expr {
		literal := &sql.Literal{Kind: sql.NumberLiteral, Text: strconv.FormatFloat(standIn, 'E', -1, 64)}
		return sql.Apply(sql.Eq, number, literal)
	}
	restored := &sql.Case{Else: number, Whens: []sql.When{
		{If: is(nanStandIn), Then: sql.Apply(sql.Div, zero, zero)},
		{If: is(minusZeroStandIn), Then: sql.Apply(sql.Mul, zero, number)},
	}}
	if field.Type == pinot.Float {
		return &sql.Cast{Value: restored, Type: "FLOAT"}
	}
	return restored
}

// ColumnSet is names of columns with a space between them, which no name has. It is
// a string so that Parts can be compared.
type ColumnSet string

// Has reports whether the set holds a name.
func (s ColumnSet) Has(name string) bool {
	return s != "" && slices.Contains(strings.Split(string(s), " "), name)
}

// With is the set with one more name.
func (s ColumnSet) With(name string) ColumnSet {
	switch {
	case s == "":
		return ColumnSet(name)
	case s.Has(name):
		return s
	}
	return s + " " + ColumnSet(name)
}
