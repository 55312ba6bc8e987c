package refresh

import (
	"errors"
	"testing"
	"time"

	"github.com/robfig/cron/v3"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// timeOfDay reads a time of day on 1 June 2026, and "" as never.
func timeOfDay(text string) timerange.Instant {
	at, _ := timerange.Parse("2026-06-01 " + text)
	return at
}

func TestScheduled(t *testing.T) {
	hourly, _ := cron.ParseStandard("0 * * * *")
	never, _ := cron.ParseStandard("0 0 30 2 *")
	every := sql.Refresh{Every: time.Hour}
	aligned := sql.Refresh{Every: 24 * time.Hour, AlignedTo: "2030-01-01T20:00:00+09:00"}
	times := sql.Refresh{At: []string{"2026-06-01 12:00", "2026-06-01 11:00"}}
	for _, c := range []struct {
		refresh   sql.Refresh
		cron      cron.Schedule
		last, now string
		want      bool
	}{
		{sql.Refresh{}, nil, "10:10", "10:10", true},
		{sql.Refresh{OnCommit: true}, never, "10:10", "10:10", true},
		{sql.Refresh{Manual: true}, hourly, "", "23:00", false},
		{sql.Refresh{AtCreation: true}, hourly, "", "10:10", true},
		{sql.Refresh{AtCreation: true}, hourly, "10:10", "23:00", false},

		{sql.Refresh{}, hourly, "", "10:10", true},
		{sql.Refresh{}, hourly, "10:10", "10:59:59.999", false},
		{sql.Refresh{}, hourly, "10:10", "11:00", true},
		{sql.Refresh{}, hourly, "11:00", "11:00", false},
		{sql.Refresh{}, never, "10:10", "23:00", false},

		{every, nil, "", "10:10", true},
		{every, hourly, "10:10", "11:09:59.999", false},
		{every, nil, "10:50", "11:10", true}, // a late pass does not shift the next
		{every, nil, "11:10", "11:10", false},
		{every, nil, "10:10", "17:40", true},
		{every, nil, "17:40", "17:41", false}, // missed passes are not made up for
		{every, nil, "17:40", "12:00", false},
		{aligned, nil, "10:10", "10:59:59.999", false},
		{aligned, nil, "10:10", "11:00", true},
		{aligned, nil, "11:00", "23:59", false},

		{times, nil, "", "10:59:59.999", false},
		{times, nil, "", "11:00", true},
		{times, nil, "11:00", "11:59", false},
		{times, nil, "11:00", "12:30", true},
		{times, nil, "12:30", "23:00", false},
		{sql.Refresh{Every: time.Hour, At: []string{"2026-06-01 10:30"}}, nil, "10:10", "10:30", true},
	} {
		view := &catalog.View{States: make([]catalog.State, 1), Refresh: c.refresh, Created: timeOfDay("10:10")}
		if got := scheduled(view, c.cron, timeOfDay(c.last), timeOfDay(c.now)); got != c.want {
			t.Errorf("%q, last at %q, is due at %s: %t", c.refresh, c.last, c.now, got)
		}
	}
}

func TestBackOffDoublesUpToALimit(t *testing.T) {
	broken, behind := errors.New("broken"), pinot.Unsettled("behind")
	for _, c := range []struct {
		err      error
		attempts int
		wait     time.Duration
	}{{broken, 1, time.Second}, {broken, 4, 8 * time.Second}, {broken, 100, 5 * time.Minute}, {behind, 2, 2 * time.Second}, {behind, 100, 30 * time.Second}} {
		f := Failure{Err: c.err, Attempts: c.attempts, At: timeOfDay("10:00").Time()}
		if f.rested(f.At.Add(c.wait-1)) || !f.rested(f.At.Add(c.wait)) {
			t.Errorf("after %d times %q the wait is not %v", c.attempts, c.err, c.wait)
		}
	}
}

// testWorker has a view whose last pass was at 10:00, and asks for the occasion at a
// time, after a last change to the table.
func testWorker(t *testing.T, f *fixture) (w *worker, expect func(changed, now string, want occasion)) {
	var now time.Time
	w = newWorker(New(Config{Debounce: 5 * time.Second, Now: func() time.Time { return now }}), "view")
	f.entry.LastPass, f.entry.Created = timeOfDay("10:00"), timeOfDay("10:00")
	return w, func(changed, at string, want occasion) {
		t.Helper()
		now = timeOfDay(at).Time()
		if got := w.occasion(f.status(), timeOfDay(changed).Time(), now); got != want {
			t.Errorf("at %s the occasion is %d, want %d", at, got, want)
		}
	}
}

func TestDebounceHasACeiling(t *testing.T) {
	f := newFixture(days(0, 1))
	f.build(0)
	_, expect := testWorker(t, f)
	expect("10:01:00", "10:01:00", none)
	f.segments[0].Hash++
	expect("10:02:00", "10:02:00", none)
	expect("10:02:00", "10:02:05", onSchedule)
	expect("10:02:29", "10:02:29", none)
	expect("10:02:30", "10:02:30", onSchedule)

	f.segments[0].Hash-- // a false alarm
	expect("10:03:00", "10:03:10", none)
	f.add(days(1, 2)) // new data alone waits a fifth of the debounce
	expect("10:04:00", "10:04:00", none)
	expect("10:04:01", "10:04:01", onSchedule)
	f.segments[0].Hash++ // and beside a rebuild, one debounce at most
	expect("10:04:04", "10:04:04", none)
	expect("10:04:05", "10:04:05", onSchedule)
	f.entry.Policy.Paused = true
	expect("10:04:05", "10:05:00", none)
}

func TestIdlePassCountsAsMade(t *testing.T) {
	f := newFixture()
	f.entry.Refresh.Every = time.Hour
	_, expect := testWorker(t, f)
	expect("10:00", "11:00", none)
	f.add(days(0, 1))
	expect("11:10", "11:30", none)
	expect("11:10", "12:00", onSchedule)
}

func TestFailureIsRetriedOffScheduleUntilItIsMoot(t *testing.T) {
	f := newFixture(days(0, 2))
	f.entry.Refresh.Manual = true
	w, expect := testWorker(t, f)
	w.progress.record(days(0, 1), errors.New("broken"), timeOfDay("10:01:00").Time())
	expect("10:00", "10:01:00.999", none)
	expect("10:00", "10:01:01", onRetry)
	if w.covers(onRetry, job{Range: days(1, 2)}, timeOfDay("10:01:01").Time()) {
		t.Error("a retry takes a bucket that has not failed")
	}
	f.build(0) // as another instance may
	expect("10:00", "10:02", none)
	if failures := w.progress.report().Failures; len(failures) > 0 {
		t.Errorf("failures are left: %v", failures)
	}
}

func TestUnfinishedPassIsResumedWhateverTheSchedule(t *testing.T) {
	f := newFixture(days(0, 2))
	f.entry.Refresh.Manual = true
	f.build(1)
	w, expect := testWorker(t, f)
	expect("10:00", "10:02", none)
	f.entry.Buckets[0].Pass = timeOfDay("10:01")
	expect("10:00", "10:02", onResume)
	w.lastPass = timeOfDay("10:01") // as when it has left a failure, which is then retried alone
	w.progress.record(days(0, 1), errors.New("broken"), timeOfDay("10:02").Time())
	expect("10:00", "10:02", none)
	expect("10:00", "10:03", onRetry)
	w.progress.record(days(0, 1), nil, timeOfDay("10:03").Time())
	expect("10:00", "10:03", onResume) // for the edition
}

func TestMootGapIsClosed(t *testing.T) {
	f := newFixture(days(0, 1))
	f.entry.Refresh.Manual = true
	_, expect := testWorker(t, f)
	f.entry.Gaps = []catalog.Gap{{Range: days(0, 1)}}
	expect("10:00", "10:02", none)
	f.entry.Gaps = []catalog.Gap{{Range: days(5, 6)}}
	expect("10:00", "10:02", onRetry)
}
