package sink

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// TestMain fixes the seed of the property test. Pass -rapid.seed=0 for a random one.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "40", "rapid.nofailfile": "true"} {
		_ = flag.Set(name, value) // rapid defines them all
	}
	goleak.VerifyTestMain(m)
}

// failer is a testing.T or a rapid.T.
type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

type group struct{ day, kind int64 }

// fakeView stands for SELECT day, kind, SUM(...) AS total ... GROUP BY day, kind, and has a clock.
type fakeView struct {
	totals map[group]int64
	width  int64 // of a bucket, in days
	// broken is the first day of a bucket whose read fails after one row, or -1.
	broken    int64
	partial   bool
	streaming bool
	reads     []int64       // the first day of each bucket that was read
	readTime  time.Duration // that the clock moves in a read
	now       time.Time
	// segments are the base table's, and retention its limit.
	segments  []pinot.Segment
	retention pinot.Retention
}

func newFakeView(totals map[group]int64) *fakeView {
	return &fakeView{totals: totals, width: 1, broken: -1, now: time.UnixMilli(1_800_000_000_000)}
}

func (v *fakeView) clock() time.Time { return v.now }

func (v *fakeView) follow(to target) *follower {
	return newFollower(v.list, to, v.clock, timerange.At(v.now))
}

func declare(name string) catalog.Column {
	return catalog.Column{Name: name, Type: pinot.Long, Expr: catalog.Expr{Expr: sql.Col(name)}}
}

func keyOn(c catalog.Column) catalog.Key {
	return catalog.Key{Column: c.Name, Type: c.Type, Expr: c.Expr}
}

var fakeLayout = layoutOf(&catalog.View{
	Columns: []catalog.Column{declare("total"), declare("kind"), declare("day")},
	Keys:    []catalog.Key{keyOn(declare("kind")), keyOn(declare("day"))},
})

func startOf(day int64) timerange.Instant {
	return timerange.Instant(day) * timerange.Instant(timerange.Day)
}

var errBroken = errors.New("a server is down")

func (v *fakeView) list(context.Context) (*listing, error) {
	rows := map[int64][][]pinot.Value{}
	for g, total := range v.totals {
		first := g.day / v.width * v.width
		rows[first] = append(rows[first], []pinot.Value{pinot.Whole(g.day), pinot.Whole(g.kind), pinot.Whole(total)})
	}
	list := &listing{partial: v.partial, origin: origin{
		grain: timerange.Grain{Width: timerange.Span(v.width) * timerange.Day}, retention: func() (pinot.Retention, error) { return v.retention, nil },
	}}
	for _, first := range slices.Backward(slices.Sorted(maps.Keys(rows))) {
		slices.SortFunc(rows[first], func(a, b []pinot.Value) int { return slices.CompareFunc(a, b, pinot.Value.Compare) })
		span := timerange.Range{Start: startOf(first), End: startOf(first + v.width)}
		list.buckets = append(list.buckets, &bucket{
			layout: fakeLayout, start: span.Start, end: span.End, stamp: fmt.Sprint(rows[first]), streaming: v.streaming,
			segments: func() ([]pinot.Segment, bool) {
				return slices.DeleteFunc(slices.Clone(v.segments), func(s pinot.Segment) bool { return !s.Time.Overlaps(span) }), true
			},
			read: func(_ context.Context, emit func([]pinot.Value) error) error {
				v.reads, v.now = append(v.reads, first), v.now.Add(v.readTime)
				for _, row := range rows[first] {
					if err := emit(row); err != nil {
						return err
					} else if first == v.broken {
						return errBroken
					}
				}
				return nil
			},
		})
	}
	return list, nil
}

func (v *fakeView) takeReads() []int64 {
	reads := v.reads
	v.reads = nil
	return reads
}

// records is what a compacted topic must hold.
func (v *fakeView) records() map[string]string {
	records := map[string]string{}
	for g, total := range v.totals {
		records[fmt.Sprintf(`{"day":%d,"kind":%d}`, g.day, g.kind)] = fmt.Sprintf(`{"day":%d,"kind":%d,"total":%d}`, g.day, g.kind, total)
	}
	return records
}
