package storage

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/timerange"
)

// oldRelease stores all numbers as they are, and newRelease does not.
var oldRelease, newRelease = pinot.Release{Minor: 11}, pinot.Release{Major: 1, Minor: 5}

func encodeCell(f field, value pinot.Value, release pinot.Release) (string, catalog.Contents, error) {
	f.name = "c"
	w := &Writer{view: &catalog.View{}, release: release, fields: []field{f}}
	values, contents, err := w.encode(Row{Cells: []merge.Cell{{Value: value, Type: f.to}}})
	if err != nil {
		return "", contents, err
	}
	return string(values[0].AppendJSON(nil, f.to)), contents, nil
}

func TestValuesThatIngestionWouldAlterGetAStandIn(t *testing.T) {
	nan, minusZero := pinot.Real(math.NaN()), pinot.Real(math.Copysign(0, -1))
	output, key, state := field{to: pinot.Double}, field{to: pinot.Double, key: true}, field{to: pinot.Double, state: aggregate.Sum}
	shown, merged := catalog.Contents{StandIns: "c"}, catalog.Contents{StandIns: "c", Unmergeable: true}
	for _, test := range []struct {
		field    field
		value    pinot.Value
		release  pinot.Release
		row      string // is stored, so it may never change
		contents catalog.Contents
	}{
		{key, pinot.Real(math.Inf(-1)), newRelease, `"-Infinity"`, catalog.Contents{}},
		{output, nan, oldRelease, `"NaN"`, catalog.Contents{}},
		{output, nan, newRelease, `-1.3764710011783176E38`, shown},
		{state, nan, newRelease, `-1.3764710011783176E38`, merged},
		{key, minusZero, newRelease, `-1.4617525502508398E38`, merged},
		{output, minusZero, newRelease, `-0.0`, catalog.Contents{}},
		{field{to: pinot.String}, pinot.Text("a\x00b"), oldRelease, "\"a\ufdd0\ufdef\ufdd0b\"", shown},
	} {
		row, contents, err := encodeCell(test.field, test.value, test.release)
		if err != nil || row != test.row || contents != test.contents {
			t.Errorf("%v on %v gives %s with %+v (%v), want %s with %+v", test.value, test.release, row, contents, err, test.row, test.contents)
		}
	}
}

func TestValuesThatNoColumnCanHoldAreRefused(t *testing.T) {
	decimal := field{to: pinot.BigDecimal}
	for _, test := range []struct {
		field   field
		value   pinot.Value
		release pinot.Release
		refused bool
	}{
		{field{to: pinot.Double}, catalog.StandIn(pinot.Real(math.NaN())), newRelease, true},
		{field{to: pinot.String}, catalog.StandIn(pinot.Text("a\x00")), newRelease, true},
		{decimal, pinot.Decimal("1.50"), newRelease, true},
		{decimal, pinot.Decimal("1.50"), oldRelease, false},
		{decimal, pinot.Decimal("150"), newRelease, false},
		{field{to: pinot.BigDecimal, keepsZeros: true}, pinot.Decimal("1.50"), newRelease, false},
	} {
		if _, _, err := encodeCell(test.field, test.value, test.release); (err != nil) != test.refused {
			t.Errorf("%v on %v gives %v", test.value, test.release, err)
		}
	}
}

// recordingWriter notes the kinds of the rows in each segment that it uploads.
func recordingWriter(maxPartRows int, bucket *catalog.Bucket, uploaded *[]string) *Writer {
	view := &catalog.View{Policy: catalog.Policy{MaxPartRows: maxPartRows}}
	return &Writer{view: view, open: draft{bucket: bucket}, upload: func(_ context.Context, _ string, rows []storedRow) (string, error) {
		var kinds []string
		for _, row := range rows {
			kinds = append(kinds, fmt.Sprint(row.kind))
		}
		*uploaded = append(*uploaded, strings.Join(kinds, " "))
		return fmt.Sprint("s", len(*uploaded)), nil
	}}
}

func TestBucketsShareASegmentUntilItIsFull(t *testing.T) {
	buckets := []*catalog.Bucket{{}, {}, {}, {}}
	var uploaded []string
	w := recordingWriter(4, buckets[0], &uploaded)
	for i, rows := range []int64{2, 0, 1, 3} {
		w.Begin(buckets[i])
		must(t, w.Add(t.Context(), Row{}, rows))
	}
	must(t, w.Flush(t.Context()))
	if !slices.Equal(uploaded, []string{"0 0 1 0 1 0 1", "0 0 1"}) {
		t.Errorf("the segments have rows of the kinds %q", uploaded)
	}
	at := func(first int64) catalog.Place { return catalog.Place{Segment: "s1", First: first, Of: 7} }
	for i, want := range [][]catalog.Part{
		{{Name: "s1#0", Rows: 2, Shared: at(0)}},
		nil,
		{{Name: "s1#1", Rows: 1, Shared: at(3)}},
		{{Name: "s1#2", Rows: 1, Shared: at(5)}, {Name: "s2", Rows: 2}},
	} {
		if !slices.Equal(buckets[i].Parts, want) {
			t.Errorf("bucket %d has the parts %+v, want %+v", i, buckets[i].Parts, want)
		}
	}
}

func TestTwinsStayInOnePartWithTheirJoinedRow(t *testing.T) {
	bucket := &catalog.Bucket{Range: timerange.Always}
	var uploaded []string
	w := recordingWriter(2, bucket, &uploaded)
	for _, kind := range []catalog.RowKind{catalog.PlainRow, catalog.TwinRow, catalog.TwinRow, catalog.JoinedRow, catalog.PlainRow} {
		must(t, w.Add(t.Context(), Row{Kind: kind}, 1))
	}
	must(t, w.Flush(t.Context()))
	// Twins come after the rows that count, and the marker last.
	if !slices.Equal(uploaded, []string{"0 -1 2 2 1", "0 1"}) {
		t.Errorf("the parts have rows of the kinds %q", uploaded)
	}
	if bucket.Rows() != 3 || bucket.StoredRows() != 7 {
		t.Errorf("the bucket counts %d of %d stored rows, want 3 of 7", bucket.Rows(), bucket.StoredRows())
	}
}
