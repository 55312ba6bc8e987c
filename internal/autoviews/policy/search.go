package policy

import (
	"maps"
	"slices"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

const (
	// A shape is worth a view once it has missed three times, which have faded a little, over a minute or more.
	fewestMisses, shortestSpread = 2.5, timerange.Minute
	mergeEvery                   = 6 * timerange.Hour
)

// Search is the shapes to design views for.
type Search struct {
	// Missing are those that keep missing. Nearly are others on their tables that have begun to, as the rest of a dashboard has.
	Missing, Nearly []Key
	// Served are those that members answer, which a wider view could take in.
	Served []Key
	// Merging says that it is time to look for views to merge, even if no shape needs a new one.
	Merging bool
}

// Search says what to design views for now. It gives nil while there is nothing, or a view is being built.
func (l *Ledger) Search(w World) *Search {
	if w.Now < l.QuietUntil || slices.ContainsFunc(w.Views, func(view View) bool { return view.OnTrial }) {
		return nil
	}
	s := &Search{Merging: w.Now >= l.MergeAt}
	var tables []pinot.TableName
	keys := slices.Sorted(maps.Keys(w.Workload.Shapes))
	for _, key := range keys {
		if l.wants(key, w) {
			s.Missing = append(s.Missing, key)
			tables = append(tables, BaseOf(w.Workload.Shapes[key].Shape.Tables[0]))
		}
	}
	for _, key := range keys {
		demand := w.Workload.Shapes[key]
		if !l.wants(key, w) && l.misses(key, w) && demand.Missed.Queries > 1 && slices.Contains(tables, BaseOf(demand.Shape.Tables[0])) {
			s.Nearly = append(s.Nearly, key)
		}
	}
	for _, m := range l.Members {
		hasSibling := slices.ContainsFunc(l.Members, func(other *Member) bool { return other != m && other.Table == m.Table })
		if slices.Contains(tables, BaseOf(m.Table)) || hasSibling && s.Merging {
			s.Served = append(s.Served, slices.DeleteFunc(m.answered(w), func(key Key) bool { return !l.allows(key, w) })...)
		}
	}
	if len(s.Missing)+len(s.Served) == 0 {
		return nil
	}
	return s
}

// allows reports whether a view may be designed for a shape. One that reads several tables gets none:
// a view's definition would show some of it to people who may read only one of them.
func (l *Ledger) allows(key Key, w World) bool {
	banned := slices.ContainsFunc(l.Bans, func(ban Ban) bool { return slices.Contains(ban.Shapes, key) })
	return !banned && len(w.Workload.Shapes[key].Shape.Tables) == 1
}

// misses reports whether a shape that may have a view has missed lately, and after any rest.
func (l *Ledger) misses(key Key, w World) bool {
	last := w.Workload.Shapes[key].Missed.Last
	return last > l.Rests[key].Until && since(last, w.Now) < timerange.Day && l.allows(key, w)
}

// wants reports whether a shape also has missed often enough to be worth a view.
func (l *Ledger) wants(key Key, w World) bool {
	demand := w.Workload.Shapes[key]
	return demand.Missed.Queries >= fewestMisses && since(demand.Began, demand.Missed.Last) >= shortestSpread && l.misses(key, w)
}

// answered lists the shapes that the view has answered lately.
func (m *Member) answered(w World) (keys []Key) {
	for key, demand := range w.Workload.Shapes {
		if _, served := demand.Hits[m.Name]; served {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// PutOff records that a search has ended with no view.
func (l *Ledger) PutOff(search *Search, now timerange.Instant) {
	if search.Merging {
		l.MergeAt = after(now, mergeEvery)
	}
	for _, key := range search.Missing {
		rest := l.Rests[key]
		rest.Until = max(rest.Until, after(now, doubled(30*timerange.Second, rest.Searches, 6*timerange.Hour)))
		rest.Searches++
		l.setRest(key, rest)
	}
}
