package traffic

import (
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// History is how far back a view's use is known minute by minute.
const History = timerange.Day

// Tally counts the queries on a view's base table, and those that the view answered.
type Tally struct {
	Queries   int64 `json:"queries"`
	Hits      int64 `json:"hits"`
	RowsSaved int64 `json:"rowsSaved"`
}

func (t *Tally) add(other Tally) {
	t.Queries, t.Hits, t.RowsSaved = t.Queries+other.Queries, t.Hits+other.Hits, t.RowsSaved+other.RowsSaved
}

type minute struct {
	Start timerange.Instant `json:"startMs"`
	Tally
}

type usage struct {
	Minutes []minute          `json:"minutes"` // those that had queries, in order
	Used    timerange.Instant `json:"usedMs"`
	// Passed counts the queries on the base table since the view was built or last used.
	Passed int64 `json:"passed"`
}

func (l *Log) usageOf(id catalog.ID) *usage {
	if l.usage[id] == nil {
		l.usage[id] = &usage{}
	}
	return l.usage[id]
}

func (l *Log) countUsage(q *Query, table pinot.TableName) {
	base, _ := table.SplitType()
	now := timerange.At(q.Request.Now)
	for _, view := range l.views().On(base) {
		u, tally := l.usageOf(view.ID), Tally{Queries: 1}
		place := slices.IndexFunc(q.Views, func(used *catalog.View) bool { return used.ID == view.ID })
		if place == 0 {
			tally.Hits, tally.RowsSaved = 1, q.RowsSaved
		}
		if place >= 0 {
			u.Used, u.Passed = now, 0
		} else if view.LastPass != 0 {
			u.Passed++
		}
		u.add(now, tally)
	}
}

func (u *usage) add(now timerange.Instant, tally Tally) {
	start := timerange.Grain{Width: timerange.Minute}.Floor(now)
	if len(u.Minutes) == 0 || u.Minutes[len(u.Minutes)-1].Start < start {
		u.Minutes = slices.DeleteFunc(u.Minutes, func(m minute) bool { return timerange.Span(start-m.Start) >= History })
		u.Minutes = append(u.Minutes, minute{Start: start})
	}
	u.Minutes[len(u.Minutes)-1].add(tally)
}

// NoteRead records that a view was read by its name.
func (l *Log) NoteRead(id catalog.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	u := l.usageOf(id)
	u.Used, u.Passed, l.unsaved = timerange.At(l.now()), 0, true
}

// Usage is a view's tally over a window of time, and over each of its equal steps.
type Usage struct {
	Tally
	Steps []Tally `json:"steps"`
}

// Usage tallies the window that ends with this minute.
func (l *Log) Usage(id catalog.ID, window timerange.Span, steps int) Usage {
	defer l.lock()()
	start := timerange.Grain{Width: timerange.Minute}.Step(timerange.At(l.now())).End - timerange.Instant(window)
	result := Usage{Steps: make([]Tally, steps)}
	for _, m := range l.usageOf(id).Minutes {
		age := timerange.Span(m.Start - start)
		if age >= 0 && age < window {
			result.add(m.Tally)
			result.Steps[int64(age)*int64(steps)/int64(window)].add(m.Tally)
		}
	}
	return result
}

// Disuse is for how long, and for how many queries on its table, a view has gone unused.
type Disuse struct {
	Idle   timerange.Span
	Passed int64
	Never  bool
}

// Disuse counts only the time that this Log has been kept.
func (l *Log) Disuse(view *catalog.View) Disuse {
	defer l.lock()()
	u := l.usageOf(view.ID)
	return Disuse{Idle: timerange.Span(timerange.At(l.now()) - max(u.Used, view.Created, l.since)), Passed: u.Passed, Never: u.Used == 0}
}
