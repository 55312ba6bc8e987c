package pinot

import (
	"cmp"
	"math"
	"testing"
)

// The texts are those of Java's Double.toString and Float.toString.
func TestNumbersAreWrittenAsJavaDoes(t *testing.T) {
	for _, test := range []struct {
		number float64
		t      DataType
		want   string
	}{
		{1, Double, "1.0"}, {-2.5, Double, "-2.5"}, {0, Double, "0.0"}, {math.Copysign(0, -1), Double, "-0.0"},
		{9999999, Double, "9999999.0"}, {1e7, Double, "1.0E7"}, {1771804800000, Double, "1.7718048E12"},
		{0.001, Double, "0.001"}, {0.00099, Double, "9.9E-4"}, {math.MaxFloat64, Double, "1.7976931348623157E308"},
		{float64(float32(0.1)), Float, "0.1"}, {float64(float32(0.1)), Double, "0.10000000149011612"}, {math.MaxFloat32, Float, "3.4028235E38"},
		{math.NaN(), Double, `"NaN"`}, {math.Inf(1), Float, `"Infinity"`}, {math.Inf(-1), Double, `"-Infinity"`},
	} {
		if got := string(Real(test.number).AppendJSON(nil, test.t)); got != test.want {
			t.Errorf("%s %v is written %s, want %s", test.t, test.number, got, test.want)
		}
		if back, err := decodeValue([]byte(test.want), test.t, Zone{}); err != nil || back != Real(test.number) {
			t.Errorf("%s %s is read as %v, %v", test.t, test.want, back, err)
		}
	}
}

func TestDecodeValue(t *testing.T) {
	for _, test := range []struct {
		cell string
		t    DataType
		want Value
	}{
		{"9223372036854775807", Long, Whole(math.MaxInt64)}, {`"-7"`, Int, Whole(-7)}, {"true", Boolean, Bool(true)},
		{"null", String, Value{}}, {`"null"`, String, Text("null")}, {`""`, Bytes, Text("")},
		{`"a\"\\\n\ud83d\ude00"`, String, Text("a\"\\\n😀")}, {`"1.50"`, BigDecimal, Decimal("1.50")},
		{`"1970-01-01 00:00:01.5"`, Timestamp, Time(1500)},
	} {
		if got, err := decodeValue([]byte(test.cell), test.t, FixedZone(0)); err != nil || got != test.want {
			t.Errorf("%s %s is read as %v, %v; want %v", test.t, test.cell, got, err, test.want)
		}
	}
	for cell, dataType := range map[string]DataType{
		"1.0": Long, "9223372036854775808": Long, `"x"`: BigDecimal, "[1]": "INT_ARRAY", `"1970-01-01 00:00:01.5"`: Timestamp,
	} {
		if got, err := decodeValue([]byte(cell), dataType, Zone{}); err == nil {
			t.Errorf("%s %s is read as %v", dataType, cell, got)
		}
	}
}

func TestValuesAreOrderedAsJavaDoes(t *testing.T) {
	for _, ascending := range [][]Value{
		{Whole(math.MinInt64), Whole(-1), Whole(1 << 53), Whole(1<<53 + 1)},
		{Real(math.Inf(-1)), Real(-2), Real(-1), Real(math.Copysign(0, -1)), Real(0), Real(math.Inf(1)), Real(math.NaN())},
		{Text(""), Text("B"), Text("a"), Text("ab"), Text("é"), Text("😀"), Text("\uff01")},
		{Decimal("-10"), Decimal("9.5"), Decimal("10.25"), Decimal("1E+2")},
		{Bool(false), Bool(true)},
	} {
		for i, a := range ascending {
			for j, b := range ascending {
				if got := a.Compare(b); got != cmp.Compare(i, j) {
					t.Errorf("%v compared with %v is %d", a, b, got)
				}
			}
		}
	}
}

func TestKeysTellSequencesApart(t *testing.T) {
	seen := map[string][2]Value{}
	values := []Value{{}, Whole(0), Real(0), Text(""), Text("a"), Text("ab"), Text("b"), Text("bb")}
	for _, a := range values {
		for _, b := range values {
			key := string(b.AppendKey(a.AppendKey(nil)))
			if other, taken := seen[key]; taken {
				t.Errorf("%v, %v has the key of %v", a, b, other)
			}
			seen[key] = [2]Value{a, b}
		}
	}
}
