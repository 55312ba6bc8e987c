package web

import (
	"errors"
	"testing"

	"decant/catalog"
	"decant/freshness"
	"decant/refresh"
)

func TestHealthIsTheWorstThatHolds(t *testing.T) {
	status := &freshness.Status{Entry: &catalog.Entry{View: &catalog.View{}}}
	var work refresh.Progress
	// Each step adds a trouble, and leaves those before it in place.
	for _, step := range []struct {
		change func()
		want   health
	}{
		{func() {}, empty},
		{func() { status.Compared = []freshness.Bucket{{}} }, healthy},
		{func() { status.Compared = append(status.Compared, freshness.Bucket{Cause: "a segment has changed"}) }, stale},
		{func() { status.Policy.Paused = true }, paused},
		{func() { work.Total = 1 }, building},
		{func() { work.Failures = []refresh.Failure{{Err: errors.New("no room"), Attempts: 10}} }, failing},
		{func() { status.Problem = errors.New("the table is gone") }, unusable},
		{func() { status.Quarantined = 1 }, quarantined},
	} {
		step.change()
		if got := healthOf(status, work); got != step.want {
			t.Errorf("got %s, want %s", got, step.want)
		}
	}
}
