package parquet

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"decant/internal/pinot"
	"decant/internal/sink/feed"
	"decant/internal/sink/feed/feedtest"
	"decant/internal/timerange"
)

// lake is a folder that follows days 0 to 3 of a table. Each day has two segments, each
// with one group. It is noon on day 11, and the table keeps ten days.
type lake struct {
	*feedtest.View
	t        *testing.T
	path     string
	follower *feed.Follower
	reopen   func()
}

func segmentFor(g feedtest.Group) pinot.Segment {
	start := feedtest.StartOf(g[0]) + timerange.Instant(g[1])*timerange.Instant(11*timerange.Hour)
	name := string([]byte{'0' + byte(g[0]), '_', '0' + byte(g[1])})
	return pinot.Segment{Name: name, Type: pinot.Offline, Time: timerange.Range{Start: start, End: start + timerange.Instant(11*timerange.Hour)}}
}

func newLake(t *testing.T) *lake {
	targets, allowed := allowFolder(t)
	l := &lake{View: feedtest.NewView(map[feedtest.Group]int64{}), t: t, path: filepath.Join(allowed, "lake")}
	l.Now, l.Retention = feedtest.StartOf(11).Time().Add(12*time.Hour), pinot.Retention{pinot.Offline: 10 * timerange.Day}
	for day := range int64(4) {
		l.put(feedtest.Group{day, 0}, 1)
		l.put(feedtest.Group{day, 1}, 2)
	}
	l.reopen = func() { l.follower = l.Follow(openFolder(t, targets, l.path)) }
	l.reopen()
	l.expect("the first round", l.Totals)
	return l
}

func (l *lake) put(g feedtest.Group, total int64) {
	l.drop(g)
	l.Totals[g], l.Segments = total, append(l.Segments, segmentFor(g))
}

func (l *lake) drop(groups ...feedtest.Group) {
	for _, g := range groups {
		delete(l.Totals, g)
		l.Segments = slices.DeleteFunc(l.Segments, func(s pinot.Segment) bool { return s.Name == segmentFor(g).Name })
	}
}

func (l *lake) expect(after string, want map[feedtest.Group]int64) {
	l.t.Helper()
	must(l.t, l.follower.Round(l.t.Context()))
	_, caughtUp := l.follower.Progress()
	if got := readTotals(l.t, l.path); !maps.Equal(got, want) || !caughtUp {
		l.t.Fatalf("after %s the folder holds %v, want %v; caught up: %t", after, got, want, caughtUp)
	}
}

func TestFolderKeepsWhatRetentionDrops(t *testing.T) {
	l := newLake(t)
	history := maps.Clone(l.Totals)
	l.drop(feedtest.Group{0, 0}, feedtest.Group{0, 1}, feedtest.Group{1, 0})
	l.expect("a day and a half expired", history)

	l.Totals[feedtest.Group{0, 7}] = 1
	l.expect("a late row for an expired day", history)

	l.Retention = nil
	l.reopen()
	l.expect("a restart with the retention lifted", history)

	must(t, os.Remove(filepath.Join(l.path, fileOf(feed.LabelAt(feedtest.StartOf(1))))))
	delete(history, feedtest.Group{1, 0})
	l.expect("a final file was deleted by hand", history)
	l.drop(feedtest.Group{1, 1})
	delete(history, feedtest.Group{1, 1})
	l.expect("its rows were deleted too", history)
}

func TestCorrectionsAndDeletionsReachAFolder(t *testing.T) {
	l := newLake(t)
	l.put(feedtest.Group{0, 0}, 50)
	l.expect("a correction that came before retention did", l.Totals)
	l.drop(feedtest.Group{2, 0})
	l.expect("half a retained day was deleted", l.Totals)
	l.drop(feedtest.Group{3, 0}, feedtest.Group{3, 1})
	l.expect("a retained day was deleted", l.Totals)
	l.Retention = pinot.Retention{pinot.Realtime: timerange.Day}
	l.drop(feedtest.Group{0, 0}, feedtest.Group{0, 1})
	l.expect("an old day was deleted from a half with no retention", l.Totals)
}

func TestWiderBucketsNeitherLoseNorRepeatHistory(t *testing.T) {
	l := newLake(t)
	history := maps.Clone(l.Totals)
	l.drop(feedtest.Group{0, 0}, feedtest.Group{0, 1})
	l.expect("a day expired", history)
	l.Width = 3
	l.expect("the view was replaced", history)
	l.put(feedtest.Group{3, 0}, 9)
	history[feedtest.Group{3, 0}] = 9
	l.expect("a correction in a bucket that holds no history", history)
}

func TestBucketThatHasNotEndedFollowsTheView(t *testing.T) {
	l := newLake(t)
	l.Retention = nil
	l.Width = 30
	l.expect("the view was replaced", l.Totals)
	l.Retention = pinot.Retention{pinot.Offline: 10 * timerange.Day}
	l.drop(feedtest.Group{0, 0})
	l.put(feedtest.Group{9, 0}, 4)
	l.expect("rows came and expired", l.Totals)
}
