package segment

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"decant/internal/pinot"
)

// Whether Pinot reads what is written here is for e2e.TestPinotReadsTheSegmentsThatDecantWrites to show.

func TestLayoutOfIndexes(t *testing.T) {
	texts := []pinot.Value{pinot.Text(""), pinot.Text("ab")}
	for name, test := range map[string]struct {
		got  []byte
		want string
	}{
		"codes of 3 bits":       {packed([]uint32{1, 7, 2}, 3), "3d 00"},
		"codes of 17 bits":      {packed([]uint32{1<<17 - 1, 1}, 17), "ffff8000 40"},
		"a sorted column":       {rangesOf([]uint32{0, 0, 1}), "00000000 00000001 00000002 00000002"},
		"a dictionary of texts": {dictionaryOfTexts(texts), "2e766c3b 00000001 00000002 00000010 0000001c 0000001c 0000001e 6162"},
		"nulls in two blocks":   {bitmapOf([]uint32{1, 2, 1 << 17}), "3a300000 02000000 00000100 02000000 18000000 1c000000 01000200 0000"},
	} {
		if got := hex.EncodeToString(test.got); got != strings.ReplaceAll(test.want, " ", "") {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestUnusualColumnsAreLeftToTheController(t *testing.T) {
	for _, field := range []pinot.Field{
		{Name: "exact", Type: pinot.BigDecimal},
		{Name: "tags", Type: pinot.String, SingleValue: new(false)},
		{Name: "a,b", Type: pinot.Int},
		{Name: "day", Type: pinot.String, Format: "1:DAYS:SIMPLE_DATE_FORMAT:MMM d, yyyy"},
		{Name: "since", Type: pinot.Timestamp, Default: []byte(`"2020-01-01 00:00:00"`)},
	} {
		schema := &pinot.Schema{Dimensions: []pinot.Field{field}}
		_, err := Pack(Source{Name: "s", Table: "t", Schema: schema, Rows: 1, Fill: func(string, []pinot.Value) {}})
		if !errors.Is(err, ErrUnsupported) {
			t.Errorf("column %s gives %v", field.Name, err)
		}
	}
}

func TestADictionaryGoesByTheColumnsTypeAndNotByTheKindsOfItsValues(t *testing.T) {
	for dataType, test := range map[pinot.DataType]struct {
		values []pinot.Value
		codes  []uint32
	}{
		pinot.String:    {[]pinot.Value{pinot.Decimal("9"), pinot.Decimal("10"), pinot.Decimal("10.0"), pinot.Text("9")}, []uint32{2, 0, 1, 2}},
		pinot.Timestamp: {[]pinot.Value{pinot.Time(5), pinot.Whole(0), {}, pinot.Whole(5)}, []uint32{1, 0, 0, 1}},
		pinot.Bytes:     {[]pinot.Value{pinot.Text("FF"), pinot.Text("ab"), pinot.Text("ff"), {}}, []uint32{2, 1, 2, 0}},
	} {
		c := column{field: pinot.Field{Type: dataType}, values: test.values}
		_, err := c.prepare(&pinot.Schema{})
		if _, codes := c.encode(); err != nil || !slices.Equal(codes, test.codes) {
			t.Errorf("%s: the codes are %v (%v), want %v", dataType, codes, err, test.codes)
		}
	}
	if _, err := asStored(pinot.Text("20260223"), pinot.Int); !errors.Is(err, ErrUnsupported) {
		t.Errorf("a text for an INT gives %v", err)
	}
}
