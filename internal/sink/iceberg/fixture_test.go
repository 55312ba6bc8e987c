package iceberg

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go/table"

	"decant/catalog"
	"decant/internal/local/locallake"
	"decant/internal/pinot"
	"decant/internal/sink/allow"
	"decant/internal/sink/feed"
	"decant/internal/sink/feed/feedtest"
	"decant/internal/timerange"
)

var (
	must      = feedtest.Must
	wantError = feedtest.WantError
)

// layoutOf lays out a table whose time column is ts, a TIMESTAMP.
func layoutOf(fields ...pinot.Field) *feed.Layout {
	config := pinot.TableConfig{}
	config.Segments.TimeColumn = "ts"
	schema := pinot.Schema{Dimensions: fields, DateTimes: []pinot.Field{{Name: "ts", Type: pinot.Timestamp}}}
	return feed.OfTable(&pinot.Table{Schema: schema, Configs: []pinot.TableConfig{config}})
}

// record is a row of a fakeTable.
type record struct{ id, n, day int64 }

// fakeTable has the columns id, n and ts, and one chunk in each segment.
type fakeTable struct {
	layout    *feed.Layout
	segments  map[string][]record
	consuming string
	broken    string // a segment whose read fails after one row
	retention pinot.Retention
	now       time.Time
	reads     []string
}

func newFakeTable(segments map[string][]record) *fakeTable {
	layout := layoutOf(pinot.Field{Name: "id", Type: pinot.Long}, pinot.Field{Name: "n", Type: pinot.Int})
	return &fakeTable{layout: layout, segments: segments, now: time.Now()}
}

// cell gives any column but id and ts the value n.
func (r record) cell(column feed.Column) int64 {
	switch column.Name {
	case "id":
		return r.id
	case "ts":
		return int64(feedtest.StartOf(r.day)) + r.id
	}
	return r.n
}

func (f *fakeTable) list(context.Context) (*feed.Listing, error) {
	origin := feed.Origin{Segments: map[string]bool{}, Retention: func() (pinot.Retention, error) { return f.retention, nil }}
	list := &feed.Listing{Layout: f.layout, Origin: origin}
	for _, name := range slices.Sorted(maps.Keys(f.segments)) {
		origin.Segments[name] = true
		records := slices.Clone(f.segments[name])
		segment := pinot.Segment{Name: name, Type: pinot.Offline}
		for _, r := range records {
			segment.Time.End = max(segment.Time.End, feedtest.StartOf(r.day+1))
		}
		list.Buckets = append(list.Buckets, &feed.Bucket{
			Label: feed.ChunkLabel(name, 0), Layout: f.layout, Stamp: fmt.Sprint(records), Streaming: name == f.consuming,
			Segments: func() ([]pinot.Segment, bool) { return []pinot.Segment{segment}, true },
			Read:     func(_ context.Context, emit func([]pinot.Value) error) error { return f.read(name, records, emit) },
		})
	}
	return list, nil
}

func (f *fakeTable) read(name string, records []record, emit func([]pinot.Value) error) error {
	f.reads = append(f.reads, name)
	for _, r := range records {
		var row []pinot.Value
		for _, column := range f.layout.Columns {
			row = append(row, pinot.Whole(r.cell(column)))
		}
		if err := emit(row); err != nil {
			return err
		}
		if name == f.broken {
			return feedtest.ErrBroken
		}
	}
	return nil
}

// rows are the table's, as the readers give them.
func (f *fakeTable) rows() (rows []map[string]any) {
	for _, records := range f.segments {
		for _, r := range records {
			row := map[string]any{}
			for _, column := range f.layout.Columns {
				row[column.Name] = r.cell(column)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// writerFor writes a source to a place, and is allowed just that.
func writerFor(t feedtest.Failer, place locallake.Place, source feed.Source, now func() time.Time) *Writer {
	access := &Access{}
	if place.Folder != "" {
		access.Folders = allow.Folders{filepath.Dir(place.Folder)}
	} else {
		must(t, access.AllowCatalog(place.Catalog))
	}
	if place.S3 != "" {
		must(t, access.AllowS3("s3://"+locallake.Bucket))
		access.S3 = S3{Endpoint: place.S3, Region: "us-east-1", Keys: func() (Keys, error) { return Keys{ID: place.KeyID, Secret: place.Secret}, nil }}
	}
	sink := catalog.Sink{Iceberg: true, Path: place.Folder, Catalog: place.Catalog, Table: place.Table}
	must(t, access.Check(sink))
	return New(Config{Access: access, Sink: sink, Name: "v", Source: source, Synced: timerange.At(now()), Now: now})
}

func (f *fakeTable) writer(t feedtest.Failer, place locallake.Place) *Writer {
	return writerFor(t, place, f.list, func() time.Time { return f.now })
}

// newFolder gives a place whose path needs no escaping, which a test's own name may.
func newFolder(t testing.TB) locallake.Place {
	parent, err := os.MkdirTemp("", "lake")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(parent) })
	return locallake.Place{Folder: filepath.Join(parent, "table")}
}

// openTable gives a writer's table as the library sees it, for a test to look at or to change as someone else.
func openTable(t feedtest.Failer, w *Writer) *table.Table {
	found, err := w.home.load(context.Background())
	must(t, err)
	place, err := w.openStore(found.metadata.Location())
	must(t, err)
	return w.open(context.Background(), found, place).table
}

// scan reads a table of whole numbers and timestamps with the library's own reader, which is quick.
func scan(t feedtest.Failer, w *Writer) string {
	found, err := openTable(t, w).Scan().ToArrowTable(context.Background())
	must(t, err)
	defer found.Release()
	rows := make([]map[string]any, found.NumRows())
	for i := range rows {
		rows[i] = map[string]any{}
	}
	for c := range int(found.NumCols()) {
		position := 0
		for _, chunk := range found.Column(c).Data().Chunks() {
			for i := range chunk.Len() {
				value := chunk.GetOneForMarshal(i)
				if times, ok := chunk.(*array.Timestamp); ok {
					value = times.Value(i) / microsPerMilli
				}
				rows[position][found.Column(c).Name()] = value
				position++
			}
		}
	}
	return locallake.Lines(rows)
}

// expect makes a round, after which the table must hold some rows.
func expect(t feedtest.Failer, w *Writer, after string, rows []map[string]any) {
	t.Helper()
	must(t, w.Round(context.Background()))
	if got, want := scan(t, w), locallake.Lines(rows); got != want {
		t.Fatalf("after %s the table holds\n%.2000s\nwant\n%.2000s", after, got, want)
	}
}

// wantRows fails unless the other readers find some rows.
func wantRows(t *testing.T, what string, found locallake.Table, rows []map[string]any) {
	t.Helper()
	if got, want := locallake.Lines(found.Rows), locallake.Lines(rows); got != want {
		t.Errorf("%s: the readers find\n%.2000s\nwant\n%.2000s", what, got, want)
	}
}

func dataFilesIn(t *testing.T, place locallake.Place) []string {
	names, err := fs.Glob(os.DirFS(place.Folder), "data/*")
	must(t, err)
	return names
}
