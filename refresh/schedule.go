package refresh

import (
	"slices"
	"time"

	"github.com/robfig/cron/v3"

	"decant/catalog"
	"decant/internal/timerange"
)

// follows reports whether a view is refreshed whenever its inputs change. The fallback
// schedules the views that name no schedule.
func follows(view *catalog.View, fallback cron.Schedule) bool {
	unscheduled := view.Refresh.String() == "" && fallback == nil
	return (view.Refresh.OnCommit || unscheduled) && !view.Policy.Paused
}

// scheduled reports whether a view's schedule calls for a pass at now. The last
// one began at last, which is zero if there has been none.
func scheduled(view *catalog.View, fallback cron.Schedule, last, now timerange.Instant) bool {
	refresh := view.Refresh
	unnamed := refresh.String() == ""
	switch {
	case refresh.Manual:
		return false
	case refresh.OnCommit || unnamed && fallback == nil:
		return true
	case last == 0 && (unnamed || refresh.AtCreation || refresh.Every > 0):
		return true
	case unnamed:
		next := fallback.Next(last.Time())
		return !next.IsZero() && !next.After(now.Time())
	}
	passed := func(t timerange.Instant) bool { return last < t && t <= now }
	if refresh.Every > 0 {
		origin, err := timerange.Parse(refresh.AlignedTo)
		if err != nil {
			origin = view.Created
		}
		period := timerange.Grain{Width: timerange.Span(refresh.Every / time.Millisecond), Origin: timerange.Span(origin)}
		if passed(period.Floor(now)) {
			return true
		}
	}
	return slices.ContainsFunc(refresh.At, func(text string) bool {
		at, err := timerange.Parse(text)
		return err == nil && passed(at)
	})
}
