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
	"decant/internal/sql"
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
	// Plans are quicker once memory holds what they read, so their times are kept apart.
	cold, warm []time.Duration
	forwarded  []time.Duration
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
	// Three times are enough if their median is over slowPlan, since more would cost too much.
	fewTimes, slowPlan = 3, 50 * time.Millisecond
	// One time of the broker's is enough if it is this many times the plan's.
	clearWin = 3
	// forwardedLife is how long the broker's times are believed without new ones.
	forwardedLife = 10 * time.Minute
	// While a shape is forwarded, a query is planned now and then, in case that has become quicker.
	// That is one in replanEvery, or fewer where they would add more than a twentieth to the time.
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
	recall := p.Recall()
	columns := p.Root.Names.SQL
	if p.Outer != nil {
		columns = sql.Blanked(p.Outer.Original)
	}
	return costShape(maphash.Comparable(c.seed, struct {
		columns, options string
		mode             plan.Mode
		length           int
		sharesTail       bool
	}{columns, p.BaseOptions.String(), p.Mode(), math.Ilogb(length) / 2, recall != nil && recall.Tail != nil}))
}

// forward gives the reason to forward a query of a shape, or nil. It calls warm, which says
// whether memory holds what the query's plan reads, only if that decides.
func (c *costs) forward(shape costShape, now time.Time, warm func() bool) error {
	ifCold, ifWarm := c.verdicts(shape, now)
	verdict := ifCold
	if (ifCold == nil) != (ifWarm == nil) && warm() {
		verdict = ifWarm
	}
	return verdict
}

func (c *costs) verdicts(shape costShape, now time.Time) (ifCold, ifWarm error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t, known := c.shapes.Get(shape)
	if !known {
		return nil, nil
	}
	if now.Sub(t.forwardedAt) > forwardedLife {
		t.forwarded = nil
	}
	return t.verdict(t.cold), t.verdict(t.warm)
}

// verdict gives the reason to forward a query whose plan is like those that took some times, or nil.
func (t *timings) verdict(times []time.Duration) error {
	if len(times) < fewTimes {
		return nil
	}
	planned := median(times)
	tooFew := len(times) < plannedTimes && planned < slowPlan
	if tooFew || planned <= quickestTrip+time.Duration(t.matched)*quickestRow {
		return nil
	}
	if len(t.forwarded) < forwardedTimes {
		clearlySlower := len(t.forwarded) > 0 && slices.Min(t.forwarded) > clearWin*planned
		if clearlySlower || t.skipped >= replanEvery {
			return nil
		}
		return reason.NotWorthwhile.Errorf("such queries take %v from views, so a few are timed on the broker", planned)
	}
	onBroker := max(median(t.forwarded), 1)
	if planned <= onBroker*11/10 || t.skipped >= replanEvery*max(1, int(planned/onBroker)-1) {
		return nil
	}
	return reason.NotWorthwhile.Errorf("such queries take %v from views, and %v on the broker", planned, onBroker)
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
		t.skipped++
		return
	}
	if rows.Cold {
		t.cold = latest(t.cold, took, plannedTimes)
	} else {
		t.warm = latest(t.warm, took, plannedTimes)
	}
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
