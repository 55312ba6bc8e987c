package traffic

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"decant/catalog"
	"decant/catalog/kv"
	"decant/internal/reason"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/rewrite"
)

// world is a Log with a clock, and a catalog with one view on the table t.
type world struct {
	*Log
	now  time.Time
	view *catalog.View
}

func newWorld(t testing.TB) *world {
	store, err := kv.OpenBolt(filepath.Join(t.TempDir(), "catalog.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	w := &world{now: time.Date(2026, 3, 10, 12, 0, 30, 0, time.UTC), view: &catalog.View{ID: catalog.NewID(), Name: "v", Base: "t"}}
	views := catalog.New(store)
	if err := errors.Join(views.Sync(t.Context()), views.Create(t.Context(), w.view)); err != nil {
		t.Fatal(err)
	}
	w.Log = New(views.Snapshot, func() time.Time { return w.now })
	return w
}

func (w *world) miss(text string) Query {
	q := Query{SQL: text, Request: rewrite.Request{Now: w.now}, Took: time.Millisecond, Miss: &reason.Miss{Code: reason.NoView}}
	script, err := sql.Parse(text)
	if err != nil {
		return q
	}
	q.Request.Options = rewrite.ReadOptions(script.Options, "", false)
	if script.NotBasic == nil {
		q.Request.Select = script.Statement.(*sql.Select)
	}
	return q
}

func (w *world) hit(text string) Query {
	q := w.miss(text)
	q.Miss, q.Views, q.RowsSaved = nil, []*catalog.View{w.view}, 100
	return q
}

// TestText runs the files in testdata. The commands are:
//
//	shapes   log each line of the input as a query, and print the shapes
//	log      print the queries of the broker's log in the input
func TestText(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) (out string) {
			if d.Cmd == "log" {
				for _, q := range ReadBrokerLog(d.Input) {
					out += fmt.Sprintf("%v multi-stage=%t %q\n", q.Took, q.MultiStage, strings.TrimSpace(q.SQL))
				}
				return out
			}
			w := newWorld(t)
			for line := range strings.Lines(d.Input) {
				w.Note(w.miss(line))
			}
			for _, s := range w.Shapes() {
				out += strings.TrimSpace(fmt.Sprintf("%d x %v %s %s", s.Count, s.Tables, s.Text, s.Options)) + "\n"
				if s.Span() > 0 {
					out += fmt.Sprintf("  over %v\n", s.Span())
				}
				if _, err := sql.Parse(s.Specimen); err != nil {
					out += "  no view could answer\n"
				} else if strings.Contains(s.Specimen, "secret") {
					t.Errorf("a value was kept: %s", s.Specimen)
				}
			}
			return out
		})
	})
}

func TestMemoryIsBounded(t *testing.T) {
	w := newWorld(t)
	const frequent = "SELECT COUNT(*) FROM t"
	w.Note(w.miss(frequent))
	w.Note(w.miss(frequent))
	for i := range maxQueued {
		w.Note(w.miss(fmt.Sprintf("SELECT c%d FROM t", i)))
	}
	if shapes := w.Shapes(); len(shapes) != MaxShapes || shapes[0].Text != frequent || w.Uncounted() != 2 {
		t.Errorf("got %d shapes, first %q, and %d uncounted", len(shapes), shapes[0].Text, w.Uncounted())
	}
	w.now = w.now.Add(8 * 24 * time.Hour)
	w.Note(w.miss("SELECT " + strings.Repeat("é, ", 5000) + "x FROM t"))
	if shapes := w.Shapes(); len(shapes) != 1 || len(shapes[0].Text) > maxText+3 || shapes[0].Specimen != "" {
		t.Errorf("after eight days, want only the long query, cut short; got %d shapes", len(shapes))
	}
}

func TestUsage(t *testing.T) {
	w := newWorld(t)
	w.Note(w.hit("SELECT COUNT(*) FROM t"))
	w.now = w.now.Add(59 * time.Minute)
	w.Note(w.hit("SELECT COUNT(*) FROM T_OFFLINE"))
	w.Note(w.miss("SELECT x FROM t"))
	w.Note(w.miss("SELECT x FROM other"))
	want := Usage{Tally{Queries: 3, Hits: 2, RowsSaved: 200}, []Tally{{Queries: 1, Hits: 1, RowsSaved: 100}, {Queries: 2, Hits: 1, RowsSaved: 100}}}
	if got := w.Usage(w.view.ID, timerange.Hour, 2); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	w.now = w.now.Add(time.Minute)
	if got := w.Usage(w.view.ID, timerange.Hour, 2); got.Tally != want.Steps[1] {
		t.Errorf("a minute later the first query should have left the hour; got %v", got)
	}
	if got := w.Disuse(w.view); got != (Disuse{Idle: timerange.Minute}) {
		t.Errorf("got %+v", got)
	}
	w.NoteRead(w.view.ID)
	if got := w.Disuse(w.view); got.Idle != 0 {
		t.Errorf("after a read by name, got %+v", got)
	}
}

func TestRestart(t *testing.T) {
	w, file := newWorld(t), filepath.Join(t.TempDir(), "new", "traffic.json")
	w.Note(w.hit("SELECT COUNT(*) FROM t WHERE x = 1"))
	ended, end := context.WithCancel(t.Context())
	end()
	w.Run(ended, file, slog.Default())

	again := New(w.views, w.Log.now)
	if err := again.Load(file); err != nil {
		t.Fatal(err)
	}
	again.Note(w.hit("SELECT COUNT(*) FROM t WHERE x = 2"))
	if shapes := again.Shapes(); len(shapes) != 1 || shapes[0].Count != 2 || again.Usage(w.view.ID, timerange.Hour, 1).Hits != 2 {
		t.Errorf("got %+v", shapes)
	}
	if err := errors.Join(os.Truncate(file, 20), again.Load(file)); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a file that is cut short gave %v", err)
	}
}

func BenchmarkCount(b *testing.B) {
	w := newWorld(b)
	q := w.hit(`SELECT DISTINCTCOUNTHLL(id) AS "Off Net" FROM t WHERE net = 'off' AND org IN ('a', 'b') AND ts >= 1771804800000 AND ts <= 1774224000000`)
	for b.Loop() {
		w.Add(q)
	}
}

func TestAValueIsSteadyWhileEveryQueryHasIt(t *testing.T) {
	w := newWorld(t)
	for i := range fewestSteady {
		if shapes := w.Shapes(); len(shapes) > 0 && shapes[0].Steady() != nil {
			t.Errorf("%d queries are enough to make a value steady", i)
		}
		w.Add(w.miss(fmt.Sprintf("SELECT COUNT(*) FROM t WHERE state = 'lost' AND shop = %d", i)))
	}
	steady := w.Shapes()[0].Steady()
	if len(steady) != 1 || steady[0].Column != "state" || !steady[0].Matches("lost") {
		t.Errorf("got %v, want the state", steady)
	}
}
