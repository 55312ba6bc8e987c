package iceberg

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"decant/internal/local/locallake"
	"decant/internal/pinot"
	"decant/internal/sink/feed"
	"decant/internal/sink/feed/feedtest"
	"decant/internal/timerange"
)

// rowsAs is a source with a bucket for each row.
func rowsAs(layout *feed.Layout, rows ...[]pinot.Value) feed.Source {
	return func(context.Context) (*feed.Listing, error) {
		list := &feed.Listing{Layout: layout, Origin: feed.Origin{Retention: func() (pinot.Retention, error) { return nil, nil }}}
		for i, row := range rows {
			list.Buckets = append(list.Buckets, &feed.Bucket{
				Label: feed.ChunkLabel("s", i), Layout: layout, Stamp: fmt.Sprint(row),
				Segments: func() ([]pinot.Segment, bool) { return nil, false },
				Read:     func(_ context.Context, emit func([]pinot.Value) error) error { return emit(row) },
			})
		}
		return list, nil
	}
}

func TestReadersFindTrueTypes(t *testing.T) {
	t.Parallel()
	many := new(false)
	layout := layoutOf(
		pinot.Field{Name: "a", Type: pinot.Int}, pinot.Field{Name: "b", Type: pinot.Long}, pinot.Field{Name: "c", Type: pinot.Float},
		pinot.Field{Name: "d", Type: pinot.Double}, pinot.Field{Name: "e", Type: pinot.BigDecimal}, pinot.Field{Name: "f", Type: pinot.Boolean},
		pinot.Field{Name: "g-1", Type: pinot.String}, pinot.Field{Name: "h", Type: pinot.Bytes},
		pinot.Field{Name: "i", Type: pinot.String, SingleValue: many}, pinot.Field{Name: "j", Type: pinot.Timestamp, SingleValue: many},
	)
	const exact = "-12345678901234567890.123456789012345678"
	noon := feedtest.StartOf(20_000) + timerange.Instant(12*timerange.Hour) + 1
	odd := []pinot.Value{
		pinot.Whole(-7), pinot.Whole(1<<62 + 1), pinot.Real(0.5), pinot.Real(math.NaN()), pinot.Decimal(exact), pinot.Bool(true),
		pinot.Text("\"é\x00😀"), pinot.Text("00ff"), pinot.Text(`["x","","x"]`), pinot.Text(`[5]`), pinot.Time(noon),
	}
	nulls := make([]pinot.Value, len(odd))
	sameDay := slices.Clone(nulls)
	sameDay[8] = pinot.Text(`[]`)
	sameDay[10] = pinot.Time(noon + 1)
	early := slices.Clone(nulls)
	early[10] = pinot.Time(-1)
	place := newFolder(t)
	must(t, writerFor(t, place, rowsAs(layout, odd, nulls, early, sameDay), time.Now).Round(t.Context()))
	must(t, writerFor(t, place, rowsAs(layout, odd, nulls, early), time.Now).Round(t.Context())) // which copies the odd row to another file

	oneDay := place
	oneDay.Where = "a = -7"
	found := locallake.Read(t, place, oneDay)
	blank := func(ts any) map[string]any {
		return map[string]any{"a": nil, "b": nil, "c": nil, "d": nil, "e": nil, "f": nil, "g-1": nil, "h": nil, "i": nil, "j": nil, "ts": ts}
	}
	oddRow := map[string]any{
		"a": -7, "b": 1<<62 + 1, "c": 0.5, "d": "NaN", "e": exact, "f": true, "g-1": "\"é\x00😀", "h": "00ff", "i": []string{"x", "", "x"}, "j": []int{5}, "ts": noon,
	}
	wantRows(t, "every type", found[0], []map[string]any{oddRow, blank(nil), blank(-1)})
	wantRows(t, "with a filter", found[1], []map[string]any{oddRow})
	const want = "map[a:int b:long c:float d:double e:decimal(38, 18) f:boolean g-1:string h:binary i:list<string> j:list<timestamptz> ts:timestamptz] day(ts) 3 1"
	if got := fmt.Sprint(found[0].Types, " ", found[0].Partitions, " ", found[0].Files, " ", found[1].Files); got != want {
		t.Errorf("the types, the partitions, and the files without and with the filter are\n%s, want\n%s", got, want)
	}
}

func TestAValueThatDoesNotFitIsAnError(t *testing.T) {
	layout := layoutOf(pinot.Field{Name: "price", Type: pinot.BigDecimal})
	for phrase, row := range map[string][]pinot.Value{
		"column price: 0.0000000000000000001 does not fit": {pinot.Decimal("0.0000000000000000001"), {}},
		"column price: 1E+20 does not fit":                 {pinot.Decimal("1E+20"), {}},
		"column ts: the timestamp":                         {{}, pinot.Whole(math.MinInt64)},
	} {
		wantError(t, writerFor(t, newFolder(t), rowsAs(layout, row), time.Now).Round(t.Context()), phrase)
	}
}

func TestReadersFollowNewColumnsAndPartitions(t *testing.T) {
	t.Parallel()
	source := threeSegments()
	source.now = feedtest.StartOf(101).Time()
	source.retention = pinot.Retention{pinot.Offline: timerange.Day}
	source.layout.Time = nil
	place := newFolder(t)
	w := source.writer(t, place)
	expect(t, w, "the load", source.rows())

	history := newFakeTable(map[string][]record{"a": source.segments["a"]}).rows()
	for _, row := range history {
		row["extra"] = nil
	}
	delete(source.segments, "a")
	source.layout = layoutOf(pinot.Field{Name: "extra", Type: pinot.Int}, pinot.Field{Name: "id", Type: pinot.Long}, pinot.Field{Name: "n", Type: pinot.Long})
	source.layout.Time = &feed.Time{Name: "id", PerDay: 2}
	source.segments["c"][0].n = 5
	must(t, w.Round(t.Context()))
	filtered := place
	filtered.Where = "id >= 4"
	found := locallake.Read(t, place, filtered)
	wantRows(t, "a new column and a wider one", found[0], append(source.rows(), history...))
	if got := fmt.Sprint(found[0].Types["n"], " ", found[0].Partitions, " ", found[1].Files, " ", len(found[1].Rows)); got != "long truncate[2](id) 1 2" {
		t.Errorf("the wider type, the partitions, and a filter's files and rows are %s", got)
	}

	source.layout = layoutOf(pinot.Field{Name: "id", Type: pinot.String})
	wantError(t, w.Round(t.Context()), "column id is now string, and the Iceberg table has it as long")
}
