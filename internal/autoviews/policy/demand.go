package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"decant/internal/advisor/traffic"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Key stands for a shape of query, on every instance alike.
type Key string

// KeyOf gives the key of a shape, which the blocks of a shape of one table share.
func KeyOf(shape traffic.Shape) Key {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", shape.Text, shape.Options, BaseOf(shape.Tables[0])))
	return Key(hex.EncodeToString(sum[:8]))
}

// BaseOf is the same for every spelling of a table's name.
func BaseOf(table pinot.TableName) pinot.TableName {
	base, _ := table.SplitType()
	return base.Fold()
}

// fade is how much of a query still counts after some time. It is chosen so that the
// faded sum of a steady traffic is that of one day.
func fade(age timerange.Span) float64 {
	return math.Exp(-float64(max(age, 0)) / float64(timerange.Day))
}

func since(then, now timerange.Instant) timerange.Span { return timerange.Span(now - then) }

func after(now timerange.Instant, wait timerange.Span) timerange.Instant {
	return now + timerange.Instant(wait)
}

func scaled(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

// Tally is a faded sum of queries and of the time that they took.
type Tally struct {
	Queries float64           `json:"queries"`
	Took    time.Duration     `json:"tookNanos"`
	Last    timerange.Instant `json:"lastMs"`
}

// negligible is the faded count below which queries are forgotten. One query comes to it in a week.
const negligible = 0.001

func (t Tally) plus(other Tally) Tally {
	return Tally{t.Queries + other.Queries, t.Took + other.Took, max(t.Last, other.Last)}
}

func (t Tally) faded(factor float64) Tally {
	if t.Queries*factor < negligible {
		return Tally{}
	}
	return Tally{t.Queries * factor, scaled(t.Took, factor), t.Last}
}

// mean is the time of one query, or zero if there was none.
func (t Tally) mean() time.Duration {
	if t.Queries == 0 {
		return 0
	}
	return scaled(t.Took, 1/t.Queries)
}

// Demand is the recent queries of one shape.
type Demand struct {
	Shape traffic.Shape `json:"shape"`
	// Missed are those that the broker answered, of which the first came at Began.
	Missed Tally             `json:"missed,omitzero"`
	Began  timerange.Instant `json:"beganMs,omitempty"`
	// Hits are those that each automatic view answered.
	Hits map[pinot.TableName]Tally `json:"hits,omitempty"`
}

// add takes in more queries of the shape. Misses that have all but faded do not count as the beginning of these.
func (d *Demand) add(other *Demand) {
	if other.Shape.Seen >= d.Shape.Seen {
		d.Shape = other.Shape
	}
	const allButFaded = 0.5
	if other.Missed.Queries > 0 && d.Missed.Queries < allButFaded {
		d.Began = other.Began
	}
	d.Missed = d.Missed.plus(other.Missed)
	for view, hits := range other.Hits {
		if d.Hits == nil {
			d.Hits = map[pinot.TableName]Tally{}
		}
		d.Hits[view] = d.Hits[view].plus(hits)
	}
}

// Total is the misses and the hits together.
func (d *Demand) Total() Tally {
	total := d.Missed
	for _, hits := range d.Hits {
		total = total.plus(hits)
	}
	return total
}

// Workload is the demand for each shape that a view could answer. Its zero value is empty.
type Workload struct {
	// At is the time that its tallies have faded until.
	At     timerange.Instant `json:"atMs"`
	Shapes map[Key]*Demand   `json:"shapes"`
	// Builds is the faded time that each automatic view's builds have taken.
	Builds map[pinot.TableName]time.Duration `json:"builds,omitempty"`
}

// Fade lets time pass, and forgets what is then negligible.
func (w *Workload) Fade(now timerange.Instant) {
	factor := fade(since(w.At, now))
	w.At = now
	for view, took := range w.Builds {
		w.Builds[view] = scaled(took, factor)
	}
	maps.DeleteFunc(w.Builds, func(_ pinot.TableName, took time.Duration) bool { return took < time.Millisecond })
	for key, demand := range w.Shapes {
		demand.Missed = demand.Missed.faded(factor)
		for view, hits := range demand.Hits {
			demand.Hits[view] = hits.faded(factor)
		}
		maps.DeleteFunc(demand.Hits, func(_ pinot.TableName, hits Tally) bool { return hits.Queries == 0 })
		if demand.Total().Queries == 0 {
			delete(w.Shapes, key)
		}
	}
}

// mostWorkloadBytes bounds a Workload as text.
const mostWorkloadBytes = 512 << 10

// Add takes in queries and builds that have just come.
func (w *Workload) Add(other *Workload) {
	if w.Builds == nil {
		w.Builds = map[pinot.TableName]time.Duration{}
	}
	for view, took := range other.Builds {
		w.Builds[view] += took
	}
	for key, demand := range other.Shapes {
		w.demandFor(key).add(demand)
	}
	w.trim(mostWorkloadBytes)
}

func (w *Workload) demandFor(key Key) *Demand {
	if w.Shapes == nil {
		w.Shapes = map[Key]*Demand{}
	}
	if w.Shapes[key] == nil {
		w.Shapes[key] = &Demand{}
	}
	return w.Shapes[key]
}

// trim keeps the heaviest shapes whose texts fit into some bytes.
func (w *Workload) trim(room int) {
	const perQuery = 50 * time.Millisecond // since a hit takes next to no time
	weight := func(key Key) time.Duration {
		total := w.Shapes[key].Total()
		return total.Took + scaled(perQuery, total.Queries)
	}
	heaviestFirst := func(a, b Key) int { return cmp.Or(cmp.Compare(weight(b), weight(a)), cmp.Compare(a, b)) }
	const figures = 400 // the bytes of all else in a Demand
	for _, key := range slices.SortedFunc(maps.Keys(w.Shapes), heaviestFirst) {
		shape := w.Shapes[key].Shape
		room -= len(shape.Text) + len(shape.Specimen) + figures
		if room < 0 {
			delete(w.Shapes, key)
		}
	}
}

// Meter turns one instance's running totals into what they have gained since it last read them.
type Meter struct {
	counted map[Key]traffic.Shape
	spent   map[pinot.TableName]time.Duration
}

// NewMeter makes a Meter that leaves out the queries which some totals already hold.
func NewMeter(shapes []traffic.Shape) *Meter { return &Meter{counted: byKey(shapes)} }

// byKey keeps the shapes that a view could answer. One that has come only once stays on its instance,
// since a literal in its select list may be somebody's own.
func byKey(shapes []traffic.Shape) map[Key]traffic.Shape {
	keyed := map[Key]traffic.Shape{}
	for _, shape := range shapes {
		if shape.Specimen != "" && shape.Count > 1 {
			keyed[KeyOf(shape)] = shape
		}
	}
	return keyed
}

// Read takes the shapes, and the time that has been spent on building each automatic view. Of the hits, it keeps those of these views.
func (m *Meter) Read(shapes []traffic.Shape, spent map[pinot.TableName]time.Duration) *Workload {
	gained := &Workload{Builds: map[pinot.TableName]time.Duration{}}
	for view, total := range spent {
		if total > m.spent[view] {
			gained.Builds[view] = total - m.spent[view]
		}
	}
	before := m.counted
	m.counted, m.spent = byKey(shapes), spent
	for key, shape := range m.counted {
		missed, hits := gain(before[key], shape)
		demand := &Demand{Shape: essence(shape), Missed: missed, Began: missed.Last}
		if _, automatic := spent[shape.View]; automatic && hits.Queries > 0 {
			demand.Hits = map[pinot.TableName]Tally{shape.View: hits}
		}
		if demand.Total().Queries > 0 {
			*gained.demandFor(key) = *demand
		}
	}
	return gained
}

// essence is what the advisor needs to know of a shape, besides how often it comes.
func essence(s traffic.Shape) traffic.Shape {
	return traffic.Shape{
		Text: s.Text, Tables: s.Tables, Options: s.Options, Specimen: s.Specimen, Seen: s.Seen, Bounded: s.Bounded, Spanned: s.Spanned, Reason: s.Reason,
	}
}

// gain gives the queries that came between two totals of a shape.
func gain(before, now traffic.Shape) (missed, hits Tally) {
	if now.Count < before.Count || now.Missed < before.Missed { // the log has forgotten the shape, and begun again
		before = traffic.Shape{}
	}
	queries := now.Count - before.Count
	tally := func(count int64) Tally {
		if count <= 0 {
			return Tally{}
		}
		return Tally{float64(count), scaled(now.Took-before.Took, float64(count)/float64(queries)), now.Seen}
	}
	return tally(now.Missed - before.Missed), tally(queries - (now.Missed - before.Missed))
}
