package pinot

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"decant/internal/timerange"
)

// DataType is the type of a column, as Pinot names it.
type DataType string

// The single-value types.
const (
	Int        DataType = "INT"
	Long       DataType = "LONG"
	Float      DataType = "FLOAT"
	Double     DataType = "DOUBLE"
	BigDecimal DataType = "BIG_DECIMAL"
	Boolean    DataType = "BOOLEAN"
	Timestamp  DataType = "TIMESTAMP"
	String     DataType = "STRING"
	JSON       DataType = "JSON"
	Bytes      DataType = "BYTES"
)

// Integral reports whether t is INT or LONG.
func (t DataType) Integral() bool { return t == Int || t == Long }

// Numeric reports whether t is a primitive number.
func (t DataType) Numeric() bool { return t.Integral() || t == Float || t == Double }

// CastName spells the type in a CAST. It is empty unless both engines cast to it alike.
func (t DataType) CastName() string {
	switch t {
	case Long:
		return "BIGINT"
	case Int, Double, Timestamp:
		return string(t)
	}
	return ""
}

// Kind tells how a Value is held.
type Kind uint8

// The kinds of value. Several types share one: INT and LONG are both whole numbers.
const (
	NullKind    Kind = iota
	WholeKind        // INT, LONG
	RealKind         // FLOAT, DOUBLE
	BoolKind         // BOOLEAN
	TimeKind         // TIMESTAMP
	TextKind         // STRING, JSON, and BYTES as hex
	DecimalKind      // BIG_DECIMAL
	ArrayKind        // LONG_ARRAY, DOUBLE_ARRAY
)

// Value is one cell. The zero Value is NULL. Two Values are == when Pinot would
// put them in one group.
type Value struct {
	kind Kind
	bits uint64
	text string
}

// Whole makes an INT or LONG.
func Whole(n int64) Value { return Value{kind: WholeKind, bits: uint64(n)} }

// Real makes a FLOAT or DOUBLE.
func Real(f float64) Value {
	if math.IsNaN(f) {
		f = math.NaN() // one bit pattern, so that NaNs are equal
	}
	return Value{kind: RealKind, bits: math.Float64bits(f)}
}

// Bool makes a BOOLEAN.
func Bool(b bool) Value {
	if b {
		return Value{kind: BoolKind, bits: 1}
	}
	return Value{kind: BoolKind}
}

// Time makes a TIMESTAMP.
func Time(t timerange.Instant) Value { return Value{kind: TimeKind, bits: uint64(t)} }

// Text makes a STRING, or BYTES from hex.
func Text(s string) Value { return Value{kind: TextKind, text: s} }

// Decimal makes a BIG_DECIMAL from its plain text.
func Decimal(s string) Value { return Value{kind: DecimalKind, text: s} }

// Kind tells how v is held.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.kind == NullKind }

// Int is a whole number, a boolean or a timestamp as a number. A real is cut.
func (v Value) Int() int64 {
	if v.kind == RealKind {
		return int64(v.Float())
	}
	return int64(v.bits)
}

// Float is any primitive number as a double.
func (v Value) Float() float64 {
	if v.kind == RealKind {
		return math.Float64frombits(v.bits)
	}
	return float64(int64(v.bits))
}

// Text is the text of a string, bytes or a decimal.
func (v Value) Text() string { return v.text }

// AppendKey appends bytes that identify v, also in a sequence of values.
func (v Value) AppendKey(key []byte) []byte {
	key = append(key, byte(v.kind))
	key = binary.LittleEndian.AppendUint64(key, v.bits+uint64(len(v.text)))
	return append(key, v.text...)
}

// Compare orders two values of one type as Java does: strings by UTF-16 unit,
// -0.0 below 0.0 and NaN above everything. Neither may be NULL.
func (v Value) Compare(other Value) int {
	switch v.kind {
	case RealKind:
		return cmp.Compare(orderedBits(v.bits), orderedBits(other.bits))
	case TextKind:
		return compareUTF16(v.text, other.text)
	case DecimalKind:
		a, _ := new(big.Rat).SetString(v.text)
		b, _ := new(big.Rat).SetString(other.text)
		return a.Cmp(b)
	}
	return cmp.Compare(v.Int(), other.Int())
}

func orderedBits(bits uint64) int64 {
	n := int64(bits)
	if n < 0 {
		return n ^ math.MaxInt64
	}
	return int64(bits)
}

func compareUTF16(a, b string) int {
	for a != "" && b != "" {
		x, n := utf8.DecodeRuneInString(a)
		y, m := utf8.DecodeRuneInString(b)
		if x != y {
			return cmp.Compare(utf16Rank(x), utf16Rank(y))
		}
		a = a[n:]
		b = b[m:]
	}
	return cmp.Compare(len(a), len(b))
}

// utf16Rank lifts U+E000 to U+FFFF above the runes that need surrogates.
func utf16Rank(r rune) rune {
	if r >= 0xE000 && r <= 0xFFFF {
		return r + utf8.MaxRune
	}
	return r
}

// decodeValue reads one cell of a reply.
func decodeValue(cell []byte, t DataType, zone Zone) (Value, error) {
	text, err := cellText(cell)
	if err != nil || string(cell) == "null" {
		return Value{}, err
	}
	switch t {
	case Int, Long:
		n, err := strconv.ParseInt(text, 10, 64)
		return Whole(n), err
	case Float:
		f, err := strconv.ParseFloat(text, 32)
		return Real(f), err
	case Double:
		f, err := strconv.ParseFloat(text, 64)
		return Real(f), err
	case Boolean:
		b, err := strconv.ParseBool(text)
		return Bool(b), err
	case Timestamp:
		instant, err := zone.Parse(text)
		return Time(instant), err
	case BigDecimal:
		if _, ok := new(big.Rat).SetString(text); ok {
			return Decimal(text), nil
		}
	case String, JSON, Bytes:
		return Text(text), nil
	case LongArray, DoubleArray:
		return decodeArray(cell, t)
	}
	return Value{}, fmt.Errorf("cannot read %s as %s", cell, t)
}

// DecodeCell reads one cell of a reply in which a timestamp is epoch milliseconds.
func DecodeCell(cell []byte, t DataType) (Value, error) {
	if t == Timestamp {
		t = Long
	}
	return decodeValue(cell, t, Zone{})
}

// DecodeList is DecodeCell for the array of a multi-value column.
func DecodeList(array []byte, t DataType) ([]Value, error) {
	var cells []json.RawMessage
	err := json.Unmarshal(array, &cells)
	values := make([]Value, len(cells))
	for i := 0; i < len(cells) && err == nil; i++ {
		values[i], err = DecodeCell(cells[i], t)
	}
	return values, err
}

func cellText(cell []byte) (string, error) {
	if cell[0] != '"' {
		return string(cell), nil
	}
	text := string(cell[1 : len(cell)-1])
	if !strings.Contains(text, `\`) {
		return text, nil
	}
	err := json.Unmarshal(cell, &text)
	return text, err
}

// AppendJSON appends v as Pinot writes, and ingests, a cell of type t. A
// timestamp is written as epoch milliseconds; Zone.Format gives a reply's text.
func (v Value) AppendJSON(out []byte, t DataType) []byte {
	switch v.kind {
	case NullKind:
		return append(out, "null"...)
	case WholeKind, TimeKind:
		return strconv.AppendInt(out, v.Int(), 10)
	case BoolKind:
		return strconv.AppendBool(out, v.bits != 0)
	case RealKind:
		return appendReal(out, v.Float(), t)
	case ArrayKind:
		return append(out, v.text...)
	}
	quoted, _ := json.Marshal(v.text) // a string always marshals
	return append(out, quoted...)
}

// appendReal uses Java's notation, since clients tell 1.0 from 1.
func appendReal(out []byte, f float64, t DataType) []byte {
	switch {
	case math.IsNaN(f):
		return append(out, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(out, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(out, `"-Infinity"`...)
	}
	size := 64
	format := byte('f')
	if t == Float {
		size = 32
	}
	abs := math.Abs(f)
	if abs >= 1e7 || abs != 0 && abs < 1e-3 {
		format = 'E'
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(f, format, -1, size), "E")
	out = append(out, digits...)
	if !strings.Contains(digits, ".") {
		out = append(out, ".0"...)
	}
	if scientific {
		n, _ := strconv.Atoi(exponent)
		out = strconv.AppendInt(append(out, 'E'), int64(n), 10)
	}
	return out
}

func (v Value) String() string { return string(v.AppendJSON(nil, Double)) }
