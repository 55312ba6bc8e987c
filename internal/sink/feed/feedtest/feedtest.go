// Package feedtest has a fake view for the tests of targets.
package feedtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sink/feed"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Failer is a testing.T or a rapid.T.
type Failer interface {
	Helper()
	Fatalf(string, ...any)
}

func Must(t Failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Group is a day and a kind.
type Group [2]int64

// View stands for SELECT day, kind, SUM(...) AS total ... GROUP BY day, kind, and has a clock.
type View struct {
	Layout *feed.Layout
	Totals map[Group]int64
	Width  int64 // of a bucket, in days
	// Broken is the first day of a bucket whose read fails after one row, or -1.
	Broken    int64
	Partial   bool
	Streaming bool
	Reads     []int64       // the first day of each bucket that was read
	ReadTime  time.Duration // that the clock moves in a read
	Now       time.Time
	// Segments are the base table's, and Retention its limit.
	Segments  []pinot.Segment
	Retention pinot.Retention
}

func NewView(totals map[Group]int64) *View {
	return &View{Layout: Layout, Totals: totals, Width: 1, Broken: -1, Now: time.UnixMilli(1_800_000_000_000)}
}

func (v *View) Clock() time.Time { return v.Now }

func (v *View) Follow(to feed.Target) *feed.Follower {
	return feed.NewFollower(v.List, to, v.Clock, timerange.At(v.Now))
}

func declare(name string) catalog.Column {
	return catalog.Column{Name: name, Type: pinot.Long, Expr: catalog.Expr{Expr: sql.Col(name)}}
}

func keyOn(c catalog.Column) catalog.Key {
	return catalog.Key{Column: c.Name, Type: c.Type, Expr: c.Expr}
}

var Layout = feed.OfView(&catalog.View{
	Columns: []catalog.Column{declare("total"), declare("kind"), declare("day")},
	Keys:    []catalog.Key{keyOn(declare("kind")), keyOn(declare("day"))},
})

func StartOf(day int64) timerange.Instant {
	return timerange.Instant(day) * timerange.Instant(timerange.Day)
}

var ErrBroken = errors.New("a server is down")

func (v *View) List(context.Context) (*feed.Listing, error) {
	rows := map[int64][][]pinot.Value{}
	for g, total := range v.Totals {
		first := g[0] / v.Width * v.Width
		rows[first] = append(rows[first], []pinot.Value{pinot.Whole(g[0]), pinot.Whole(g[1]), pinot.Whole(total)})
	}
	list := &feed.Listing{Layout: v.Layout, Partial: v.Partial, Origin: feed.Origin{
		Grain: timerange.Grain{Width: timerange.Span(v.Width) * timerange.Day}, Retention: func() (pinot.Retention, error) { return v.Retention, nil },
	}}
	for _, first := range slices.Backward(slices.Sorted(maps.Keys(rows))) {
		slices.SortFunc(rows[first], func(a, b []pinot.Value) int { return slices.CompareFunc(a, b, pinot.Value.Compare) })
		span := timerange.Range{Start: StartOf(first), End: StartOf(first + v.Width)}
		list.Buckets = append(list.Buckets, &feed.Bucket{
			Layout: v.Layout, Label: feed.LabelAt(span.Start), Range: span, Stamp: fmt.Sprint(rows[first]), Streaming: v.Streaming,
			Segments: func() ([]pinot.Segment, bool) {
				return slices.DeleteFunc(slices.Clone(v.Segments), func(s pinot.Segment) bool { return !s.Time.Overlaps(span) }), true
			},
			Read: func(_ context.Context, emit func([]pinot.Value) error) error {
				v.Reads, v.Now = append(v.Reads, first), v.Now.Add(v.ReadTime)
				for _, row := range rows[first] {
					if err := emit(row); err != nil {
						return err
					} else if first == v.Broken {
						return ErrBroken
					}
				}
				return nil
			},
		})
	}
	return list, nil
}

func (v *View) TakeReads() []int64 {
	reads := v.Reads
	v.Reads = nil
	return reads
}

// Records is what a compacted topic must hold.
func (v *View) Records() map[string]string {
	records := map[string]string{}
	for g, total := range v.Totals {
		records[fmt.Sprintf(`{"day":%d,"kind":%d}`, g[0], g[1])] = fmt.Sprintf(`{"day":%d,"kind":%d,"total":%d}`, g[0], g[1], total)
	}
	return records
}

func WantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want an error with %q", err, phrase)
	}
}
