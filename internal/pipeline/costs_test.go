package pipeline

import (
	"testing"
	"time"

	"decant/internal/plan"
)

// forwardedShare runs queries of one shape, and gives the share of the last hundred that was forwarded.
func forwardedShare(c *costs, matched int64, planned, onBroker time.Duration) (percent int) {
	now := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	for i := range 500 {
		if c.forward(1, now) == nil {
			c.note(1, &plan.Rows{Matched: matched}, planned, now)
			continue
		}
		c.note(1, nil, onBroker, now)
		if i >= 400 {
			percent++
		}
	}
	return percent
}

func TestAShapeGoesTheQuickerWay(t *testing.T) {
	const ms = time.Millisecond
	for name, test := range map[string]struct {
		planned, onBroker time.Duration
		forwarded         bool
	}{
		"slower than the broker":  {17 * ms, 10 * ms, true},
		"quicker than the broker": {10 * ms, 17 * ms, false},
		"about as quick":          {10 * ms, 9500 * time.Microsecond, false},
	} {
		if got := forwardedShare(newCosts(), 1000, test.planned, test.onBroker); (got >= 90) != test.forwarded || !test.forwarded && got > 0 {
			t.Errorf("%s: %d%% were forwarded", name, got)
		}
	}
}

func TestAPlanThatSparesManyRowsIsNeverTriedOnTheBroker(t *testing.T) {
	c := newCosts()
	forwardedShare(c, 10_000_000, 20*time.Millisecond, time.Second)
	if timed, _ := c.shapes.Get(1); len(timed.forwarded) > 0 {
		t.Errorf("%d queries were forwarded", len(timed.forwarded))
	}
}

func TestAShapeReturnsToItsPlanWhenThatBecomesQuicker(t *testing.T) {
	c := newCosts()
	forwardedShare(c, 1000, 17*time.Millisecond, 10*time.Millisecond)
	if got := forwardedShare(c, 1000, 4*time.Millisecond, 10*time.Millisecond); got > 0 {
		t.Errorf("%d%% are still forwarded", got)
	}
}
