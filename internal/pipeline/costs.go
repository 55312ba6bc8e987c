package pipeline

import (
	"hash/maphash"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"decant/internal/plan"
	"decant/internal/reason"
	"decant/internal/rel/timeexpr"
)

// costs learns, for each shape of query, whether its plans are quicker than the broker alone. A plan
// that makes two trips, or names thousands of segments, may not be.
//
// Only a shape whose plans are slow for the rows that they spare is ever tried on the broker.
type costs struct {
	seed maphash.Seed

	mu     sync.Mutex
	shapes *simplelru.LRU[costShape, *timings]
}

// costShape is equal for queries that differ only in their filters, and whose ranges are about as long.
type costShape uint64

// timings are the latest times of a shape's queries, by how they were answered.
type timings struct {
	planned, forwarded []time.Duration
	// forwardedAt is when the latest of those was forwarded.
	forwardedAt time.Time
	// matched is the base rows that the latest plan stood for.
	matched int64
	// skipped counts the queries that have been forwarded since one was planned.
	skipped int
}

const (
	// A choice rests on the medians of this many times, which one slow query does not move.
	plannedTimes, forwardedTimes = 15, 5
	// forwardedLife is how long the broker's times are believed without new ones.
	forwardedLife = 10 * time.Minute
	// While a shape is forwarded, one query in replanEvery is planned, in case that has become quicker.
	replanEvery = 20
	// No broker answers sooner than quickestTrip, nor reads a row in less than quickestRow.
	quickestTrip, quickestRow = 2 * time.Millisecond, 5 * time.Nanosecond
)

func newCosts() *costs {
	shapes, _ := simplelru.NewLRU[costShape, *timings](4096, nil) // fails only on a bad size
	return &costs{seed: maphash.MakeSeed(), shapes: shapes}
}

func (c *costs) shapeOf(p *plan.Plan) costShape {
	var length float64
	for _, piece := range p.Pieces {
		length += piece.Range.Intersect(timeexpr.Storable).Length()
	}
	return costShape(maphash.Comparable(c.seed, struct {
		columns, options string
		mode             plan.Mode
		length           int
	}{p.Root.Names.SQL, p.BaseOptions.String(), p.Mode(), math.Ilogb(length) / 2}))
}

// forward gives the reason to forward a query of a shape, or nil.
func (c *costs) forward(shape costShape, now time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	t, known := c.shapes.Get(shape)
	if !known || len(t.planned) < plannedTimes {
		return nil
	}
	planned := median(t.planned)
	if planned <= quickestTrip+time.Duration(t.matched)*quickestRow {
		return nil
	}
	if now.Sub(t.forwardedAt) > forwardedLife {
		t.forwarded = nil
	}
	switch {
	case t.skipped >= replanEvery:
		return nil
	case len(t.forwarded) < forwardedTimes:
		t.skipped++
		return reason.NotWorthwhile.Errorf("such queries take %v from views, so a few are timed on the broker", planned)
	case median(t.forwarded)*11/10 < planned:
		t.skipped++
		return reason.NotWorthwhile.Errorf("such queries take %v from views, and %v on the broker", planned, median(t.forwarded))
	}
	return nil
}

// note takes the time of a query of a shape. One that was planned comes with its rows.
func (c *costs) note(shape costShape, rows *plan.Rows, took time.Duration, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t, known := c.shapes.Get(shape)
	if !known {
		t = &timings{}
		c.shapes.Add(shape, t)
	}
	if rows == nil {
		t.forwarded = latest(t.forwarded, took, forwardedTimes)
		t.forwardedAt = now
		return
	}
	t.planned = latest(t.planned, took, plannedTimes)
	t.matched = rows.Matched
	t.skipped = 0
}

func latest(times []time.Duration, next time.Duration, most int) []time.Duration {
	times = append(times, next)
	return times[max(0, len(times)-most):]
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// Learn takes how long a query took in all, once its answer or the broker's has been sent.
func (p *Pipeline) Learn(q *Query, answer *Answer, took time.Duration) {
	switch {
	case answer.shape == 0:
	case answer.Result != nil:
		p.costs.note(answer.shape, answer.Result.Rows, took, q.Request.Now)
	case answer.Miss != nil && answer.Miss.Code == reason.NotWorthwhile:
		p.costs.note(answer.shape, nil, took, q.Request.Now)
	}
}
