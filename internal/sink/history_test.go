package sink

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

// lake is a folder that follows days 0 to 3 of a table. Each day has two segments, each
// with one group. It is noon on day 11, and the table keeps ten days.
type lake struct {
	*fakeView
	t        *testing.T
	path     string
	follower *follower
	reopen   func()
}

func segmentFor(g group) pinot.Segment {
	start := startOf(g.day) + timerange.Instant(g.kind)*timerange.Instant(11*timerange.Hour)
	name := string([]byte{'0' + byte(g.day), '_', '0' + byte(g.kind)})
	return pinot.Segment{Name: name, Type: pinot.Offline, Time: timerange.Range{Start: start, End: start + timerange.Instant(11*timerange.Hour)}}
}

func newLake(t *testing.T) *lake {
	targets, allowed := allowFolder(t)
	l := &lake{fakeView: newFakeView(map[group]int64{}), t: t, path: filepath.Join(allowed, "lake")}
	l.now, l.retention = startOf(11).Time().Add(12*time.Hour), pinot.Retention{pinot.Offline: 10 * timerange.Day}
	for day := range int64(4) {
		l.put(group{day, 0}, 1)
		l.put(group{day, 1}, 2)
	}
	l.reopen = func() { l.follower = l.follow(openFolder(t, targets, l.path)) }
	l.reopen()
	l.expect("the first round", l.totals)
	return l
}

func (l *lake) put(g group, total int64) {
	l.drop(g)
	l.totals[g], l.segments = total, append(l.segments, segmentFor(g))
}

func (l *lake) drop(groups ...group) {
	for _, g := range groups {
		delete(l.totals, g)
		l.segments = slices.DeleteFunc(l.segments, func(s pinot.Segment) bool { return s.Name == segmentFor(g).Name })
	}
}

func (l *lake) expect(after string, want map[group]int64) {
	l.t.Helper()
	must(l.t, l.follower.round(l.t.Context()))
	if got := readTotals(l.t, l.path); !maps.Equal(got, want) || !l.follower.caughtUp {
		l.t.Fatalf("after %s the folder holds %v, want %v; caught up: %t", after, got, want, l.follower.caughtUp)
	}
}

func TestFolderKeepsWhatRetentionDrops(t *testing.T) {
	l := newLake(t)
	history := maps.Clone(l.totals)
	l.drop(group{0, 0}, group{0, 1}, group{1, 0})
	l.expect("a day and a half expired", history)

	l.totals[group{0, 7}] = 1
	l.expect("a late row for an expired day", history)

	l.retention = nil
	l.reopen()
	l.expect("a restart with the retention lifted", history)

	must(t, os.Remove(filepath.Join(l.path, fileOf(startOf(1)))))
	delete(history, group{1, 0})
	l.expect("a final file was deleted by hand", history)
	l.drop(group{1, 1})
	delete(history, group{1, 1})
	l.expect("its rows were deleted too", history)
}

func TestCorrectionsAndDeletionsReachAFolder(t *testing.T) {
	l := newLake(t)
	l.put(group{0, 0}, 50)
	l.expect("a correction that came before retention did", l.totals)
	l.drop(group{2, 0})
	l.expect("half a retained day was deleted", l.totals)
	l.drop(group{3, 0}, group{3, 1})
	l.expect("a retained day was deleted", l.totals)
	l.retention = pinot.Retention{pinot.Realtime: timerange.Day}
	l.drop(group{0, 0}, group{0, 1})
	l.expect("an old day was deleted from a half with no retention", l.totals)
}

func TestWiderBucketsNeitherLoseNorRepeatHistory(t *testing.T) {
	l := newLake(t)
	history := maps.Clone(l.totals)
	l.drop(group{0, 0}, group{0, 1})
	l.expect("a day expired", history)
	l.width = 3
	l.expect("the view was replaced", history)
	l.put(group{3, 0}, 9)
	history[group{3, 0}] = 9
	l.expect("a correction in a bucket that holds no history", history)
}

func TestBucketThatHasNotEndedFollowsTheView(t *testing.T) {
	l := newLake(t)
	l.retention = nil
	l.width = 30
	l.expect("the view was replaced", l.totals)
	l.retention = pinot.Retention{pinot.Offline: 10 * timerange.Day}
	l.drop(group{0, 0})
	l.put(group{9, 0}, 4)
	l.expect("rows came and expired", l.totals)
}
