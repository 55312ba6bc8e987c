package policy

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"decant/internal/timerange"
)

const (
	// viewRent is what any view costs in a day, since it is one more table for Pinot, and gibRent what each GiB of it does.
	viewRent, gibRent = 5 * time.Second, 10 * time.Second
	// makeMargin is of rule 1, and displaceMargin of rule 2.
	makeMargin, displaceMargin = 1.5, 2
)

// costOf is what a view costs in a day.
func costOf(upkeep time.Duration, bytes Bytes) time.Duration {
	return upkeep + viewRent + scaled(gibRent, float64(bytes)/(1<<30))
}

// Cost is the time that the view must save in a day to be worth having.
func (m *Member) Cost() time.Duration { return costOf(m.Upkeep, m.Bytes) }

// worth is what the view has saved in about the last day, and would have before it was made.
func (m *Member) worth(now timerange.Instant) time.Duration {
	return m.Saved + scaled(m.Credit, fade(since(m.Created, now)))
}

// measure sets the view's upkeep, and what it saves: for each hit, the broker's time for such a query less its own.
func (m *Member) measure(w World) {
	m.Upkeep = w.Workload.Builds[m.Name] + scaled(m.Estimate, fade(since(m.Created, w.Now)))
	var lastHit timerange.Instant
	m.Saved = 0
	maps.DeleteFunc(m.Shapes, func(key Key, _ time.Duration) bool { return w.Workload.Shapes[key] == nil })
	for key, demand := range w.Workload.Shapes {
		hits, served := demand.Hits[m.Name]
		if !served {
			continue
		}
		m.Shapes[key] = cmp.Or(demand.Missed.mean(), m.Shapes[key])
		onBroker := cmp.Or(m.Shapes[key], 2*hits.mean()) // a shape that has never missed is given the benefit of the doubt
		m.Saved += max(0, scaled(onBroker, hits.Queries)-hits.Took)
		lastHit = max(lastHit, hits.Last)
	}
	if m.worth(w.Now) >= m.Cost() {
		m.Paid = max(m.Paid, lastHit)
	}
}

// byWorthPerByte sorts a copy of some members, the one that gives the least for its bytes first.
func byWorthPerByte(members []*Member, worth func(*Member) time.Duration) []*Member {
	perByte := func(m *Member) float64 { return float64(worth(m)) / float64(max(m.Bytes, 1)) }
	return slices.SortedStableFunc(slices.Values(members), func(a, b *Member) int { return cmp.Compare(perByte(a), perByte(b)) })
}

// inWords rounds a time to what a reader can use.
func inWords(d time.Duration) string {
	if d < 10*time.Second {
		return d.Round(10 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
