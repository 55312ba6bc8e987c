package traffic

import (
	"maps"
	"slices"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// History is how far back the use of views is known minute by minute.
const History = timerange.Day

// Tally counts some queries, and those of them that views answered.
type Tally struct {
	Queries   int64 `json:"queries"`
	Hits      int64 `json:"hits"`
	RowsSaved int64 `json:"rowsSaved"`
	// Timed counts the hits for which the broker's time is known. TimeSaved, which may be
	// negative, is how much sooner those were answered.
	Timed     int64         `json:"timedHits"`
	TimeSaved time.Duration `json:"timeSavedNanos"`
}

func (t *Tally) add(other Tally) {
	t.Queries += other.Queries
	t.Hits += other.Hits
	t.RowsSaved += other.RowsSaved
	t.Timed += other.Timed
	t.TimeSaved += other.TimeSaved
}

type minute struct {
	Start timerange.Instant `json:"startMs"`
	Tally
}

// minutes are those that had queries, in order.
type minutes []minute

func (list minutes) with(now timerange.Instant, tally Tally) minutes {
	start := timerange.Grain{Width: timerange.Minute}.Floor(now)
	if len(list) == 0 || list[len(list)-1].Start < start {
		list = slices.DeleteFunc(list, func(m minute) bool { return timerange.Span(start-m.Start) >= History })
		list = append(list, minute{Start: start})
	}
	list[len(list)-1].add(tally)
	return list
}

// usage is that of one view. It counts the queries on the view's tables, and the hits of which it was the main view.
type usage struct {
	Minutes minutes           `json:"minutes"`
	Total   Tally             `json:"total"`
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

// countUsage adds a query's tally to its table's, which outlives any view, and to those of the views that it concerns.
func (l *Log) countUsage(q *Query, tables []pinot.TableName, tally Tally) {
	now := timerange.At(q.Request.Now)
	views := l.concerned(q, tables)
	if len(views) == 0 {
		return
	}
	l.tables[views[0].Base] = l.tables[views[0].Base].with(now, tally)
	for _, view := range views {
		u, own := l.usageOf(view.ID), Tally{Queries: 1}
		place := slices.IndexFunc(q.Views, func(used *catalog.View) bool { return used.ID == view.ID })
		if place == 0 {
			own = tally
		}
		if place >= 0 {
			u.Used, u.Passed = now, 0
		} else if view.LastPass != 0 {
			u.Passed++
		}
		u.Minutes = u.Minutes.with(now, own)
		u.Total.add(own)
	}
}

// concerned lists the views that answered a query, and the others on its tables.
func (l *Log) concerned(q *Query, tables []pinot.TableName) (views []*catalog.Entry) {
	snapshot := l.views()
	add := func(view *catalog.Entry) {
		if !slices.ContainsFunc(views, func(other *catalog.Entry) bool { return other.ID == view.ID }) {
			views = append(views, view)
		}
	}
	for _, used := range q.Views {
		add(&catalog.Entry{View: used}) // it may have been dropped since
	}
	for _, table := range tables {
		base, _ := table.SplitType()
		for _, view := range snapshot.On(base) {
			add(view)
		}
	}
	return views
}

// NoteRead records that a view was read by its name.
func (l *Log) NoteRead(id catalog.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	u := l.usageOf(id)
	u.Used, u.Passed, l.unsaved = timerange.At(l.now()), 0, true
}

// Usage is a tally over a window of time, and over each of its equal steps.
type Usage struct {
	Tally
	Steps []Tally `json:"steps"`
}

// Usage tallies a view's window that ends with this minute.
func (l *Log) Usage(id catalog.ID, window timerange.Span, steps int) Usage {
	defer l.lock()()
	return l.tally(l.usageOf(id).Minutes, window, steps)
}

// Total tallies all that is known of a view's use.
func (l *Log) Total(id catalog.ID) Tally {
	defer l.lock()()
	return l.usageOf(id).Total
}

// Tables lists the tables that were queried while they had a view.
func (l *Log) Tables() []pinot.TableName {
	defer l.lock()()
	l.forgetIdleTables()
	return slices.Sorted(maps.Keys(l.tables))
}

func (l *Log) forgetIdleTables() {
	maps.DeleteFunc(l.tables, func(_ pinot.TableName, list minutes) bool {
		return len(list) == 0 || timerange.Span(timerange.At(l.now())-list[len(list)-1].Start) > History
	})
}

// UsageOfTables is Usage for all the views that some tables have had. It counts each query once.
func (l *Log) UsageOfTables(tables []pinot.TableName, window timerange.Span) (all Tally) {
	defer l.lock()()
	for _, table := range tables {
		all.add(l.tally(l.tables[table], window, 1).Tally)
	}
	return all
}

func (l *Log) tally(list minutes, window timerange.Span, steps int) Usage {
	start := timerange.Grain{Width: timerange.Minute}.Step(timerange.At(l.now())).End - timerange.Instant(window)
	result := Usage{Steps: make([]Tally, steps)}
	for _, m := range list {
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
