package traffic

import (
	"fmt"
	"testing"
	"time"

	"decant/catalog"
	"decant/internal/reason"
	"decant/internal/timerange"
)

func TestATablesHitsOutliveItsViews(t *testing.T) {
	w := newWorld(t)
	ofDropped := w.hit("SELECT COUNT(*) FROM t")
	ofDropped.Views = []*catalog.View{{ID: catalog.NewID(), Name: "dropped", Base: "t"}}
	for range 9 {
		w.Add(ofDropped)
	}
	w.Add(w.hit("SELECT COUNT(*) FROM T_OFFLINE"))
	w.Add(w.miss("SELECT x FROM viewless"))
	if got := w.UsageOfTables(w.Tables(), timerange.Hour); got != (Tally{Queries: 10, Hits: 10, RowsSaved: 1000}) {
		t.Errorf("got %+v", got)
	}
	if got := w.Total(w.view.ID); got != (Tally{Queries: 10, Hits: 1, RowsSaved: 100}) {
		t.Errorf("the view that is left has %+v", got)
	}
	w.now = w.now.Add(25 * time.Hour)
	if tables := w.Tables(); len(tables) > 0 {
		t.Errorf("a day later, %v is still kept", tables)
	}
}

func TestTimeSavedIsMeasuredAgainstLikeQueries(t *testing.T) {
	w := newWorld(t)
	last := func(days int) string {
		return fmt.Sprint("SELECT COUNT(*) FROM t WHERE ts >= ", w.now.AddDate(0, 0, -days).UnixMilli())
	}
	forward := func(took time.Duration, edit func(*Query)) {
		q := w.miss(last(30))
		q.Took, q.BrokerAnswered = took, true
		edit(&q)
		w.Add(q)
	}
	want := func(when string, timed int64, saved time.Duration) {
		t.Helper()
		if got := w.Total(w.view.ID); got.Timed != timed || got.TimeSaved != saved {
			t.Errorf("%s: %d hits saved %v, want %d and %v", when, got.Timed, got.TimeSaved, timed, saved)
		}
	}
	forward(time.Hour, func(q *Query) { q.BrokerAnswered = false })
	forward(time.Hour, func(q *Query) { q.Miss.Code = reason.QueryFailed })
	w.Add(w.hit(last(30)))
	want("with no time of the broker's alone", 0, 0)

	for _, millis := range []int{9001, 101, 91} {
		forward(time.Duration(millis)*time.Millisecond, func(*Query) {})
	}
	w.Add(w.hit(last(30)))
	want("against the median", 1, 100*time.Millisecond)
	w.Add(w.hit(last(1)))
	want("after a far shorter range", 1, 100*time.Millisecond)

	trial := w.miss(last(1))
	trial.Took = 0
	w.NoteTiming(trial)
	w.Add(w.hit(last(1)))
	want("where the broker is quicker", 2, 99*time.Millisecond)
	if shape := w.Shapes()[0]; shape.Count != 9 || shape.Missed != 5 {
		t.Errorf("the trial was counted as traffic: %+v", shape)
	}
}

func TestATemplateKeepsWhatDecidesTheAnswer(t *testing.T) {
	w := newWorld(t)
	w.Add(w.miss("SELECT k FROM t WHERE x = 1 LIMIT 3"))
	w.Add(w.miss("SET useMultistageEngine = true; SELECT k FROM t WHERE x = 1 LIMIT 3"))
	w.Add(w.miss("SET useMultistageEngine = true; SELECT k FROM t WHERE x = 2 LIMIT 500 OFFSET 7"))
	const want = "SET useMultistageEngine = true;\nSELECT k FROM t WHERE x = ? LIMIT 500 OFFSET 7"
	if got := w.Shapes()[0].Template(); got != want {
		t.Errorf("got %q", got)
	}
}
