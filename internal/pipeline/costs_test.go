package pipeline

import (
	"testing"
	"time"

	"decant/internal/plan"
)

var noon = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// ask has costs decide on one query, and tells it the time that follows. It reports whether the query was forwarded.
func ask(c *costs, rows plan.Rows, planned, onBroker time.Duration) (forwarded bool) {
	if c.forward(1, noon, func() bool { return !rows.Cold }) == nil {
		c.note(1, &rows, planned, noon)
		return false
	}
	c.note(1, nil, onBroker, noon)
	return true
}

// forwardedShare runs queries of one shape, and gives the share of the last hundred that was forwarded.
func forwardedShare(c *costs, matched int64, planned, onBroker time.Duration) (percent int) {
	for i := range 500 {
		if ask(c, plan.Rows{Matched: matched}, planned, onBroker) && i >= 400 {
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

func TestSlowPlansOfAColdMemorySayNothingOfWarmOnes(t *testing.T) {
	const cold, warm, onBroker = 20 * time.Millisecond, time.Millisecond, 10 * time.Millisecond
	c := newCosts()
	for range 22 {
		ask(c, plan.Rows{Cold: true}, cold, onBroker)
	}
	if !ask(c, plan.Rows{Cold: true}, cold, onBroker) {
		t.Error("a cold plan still runs")
	}
	for i := range 100 {
		if ask(c, plan.Rows{}, warm, onBroker) {
			t.Fatalf("warm query %d was forwarded", i)
		}
	}
}

func TestLearningCostsLittle(t *testing.T) {
	const ms, queries = time.Millisecond, 200
	for name, test := range map[string]struct{ planned, onBroker time.Duration }{
		"a plan that is far slower":  {650 * ms, 100 * ms},
		"a plan that is far quicker": {10 * ms, 300 * ms},
	} {
		c := newCosts()
		var total time.Duration
		for range queries {
			if ask(c, plan.Rows{}, test.planned, test.onBroker) {
				total += test.onBroker
			} else {
				total += test.planned
			}
		}
		if best := queries * min(test.planned, test.onBroker); total > best*12/10 {
			t.Errorf("%s: the queries took %v, where the quicker way takes %v", name, total, best)
		}
	}
}
