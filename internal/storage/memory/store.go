// Package memory keeps hot parts of views in Decant's own memory, as columns, and
// answers a plan's reads from them with no trip to the broker. Parts are
// immutable, so nothing here is ever invalidated.
//
// It evaluates only a few plain forms, whose meaning in Pinot the differential test
// checks. Pinot evaluates any other expression of one key column, once for each value,
// and scans look the results up. If a part or a result is missing, the caller asks the
// view's table instead; it never waits for a load.
package memory

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"decant/catalog"
	"decant/internal/panics"
)

// Config is what a Store needs.
type Config struct {
	Budget int64 // in bytes
	Load   Loader
	Ask    Asker
	// Views lists the catalog's views.
	Views func() []*catalog.Entry
	Now   func() time.Time
	Log   *slog.Logger
}

// Store holds parts within a budget. It is safe for concurrent use.
type Store struct {
	Config
	asked   chan struct{}
	lookups *lookups

	mu     sync.Mutex
	parts  map[string]*held // part names are unique across views
	size   footprint
	wanted map[string]bool

	setbacks map[string]setback // only Run uses it
}

// setback is a part that failed to load, or did not fit.
type setback struct {
	pause time.Duration
	retry time.Time
}

type held struct {
	*Part
	used    time.Time // zero until a query has read it
	indexed bool
}

// claim is how much a missing part deserves room.
type claim int

const (
	guessed claim = iota // it takes spare room only
	wanted               // a query asked for it
	indexed              // its view has an index, which puts it ahead of other views
)

const (
	// protection is how long a part stays after its last use, whatever else is wanted.
	// Without it, queries over more than the budget would evict each other's parts.
	protection = time.Minute
	// The pause before a failed load is tried again doubles from the first to the longest.
	firstPause, longestPause = 500 * time.Millisecond, 30 * time.Second
)

// NewStore makes a Store, which loads parts only while Run runs.
func NewStore(config Config) *Store {
	return &Store{
		Config: config, asked: make(chan struct{}, 1), parts: map[string]*held{}, size: footprint{users: map[*dictionary]int{}},
		wanted: map[string]bool{}, setbacks: map[string]setback{}, lookups: newLookups(),
	}
}

// Bytes is the size of the parts held.
func (s *Store) Bytes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size.bytes
}

// get gives all of the parts or none. It asks for those that are missing, unless
// the query's parts could not all be held at once.
func (s *Store) get(view *catalog.View, parts []catalog.Part) []*held {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := make([]*held, 0, len(parts))
	var missing []catalog.Part
	var size int64
	for _, part := range parts {
		if h := s.parts[part.Name]; h != nil {
			found, size = append(found, h), size+h.bytes+h.growth
		} else {
			missing, size = append(missing, part), size+leastSize(view, part)
		}
	}
	if size > s.Budget {
		return nil
	}
	now := s.Now()
	for _, h := range found {
		h.used = now
	}
	if len(missing) == 0 {
		return found
	}
	for _, part := range missing {
		s.wanted[part.Name] = true
	}
	select {
	case s.asked <- struct{}{}:
	default:
	}
	return nil
}

// Run loads parts and lookups, one of each at a time, until ctx ends.
func (s *Store) Run(ctx context.Context) {
	var evaluating sync.WaitGroup
	defer evaluating.Wait()
	if s.Budget > 0 {
		evaluating.Go(func() { s.evaluateWanted(ctx) })
	}
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for s.Budget > 0 {
		s.fill(ctx)
		select {
		case <-ctx.Done():
			return
		case <-s.asked:
		case <-tick.C:
		}
	}
}

type candidate struct {
	view   *catalog.View
	part   catalog.Part
	bucket *catalog.Bucket
	asked  bool
	claim  claim
}

// fill loads the parts of indexed views and those that queries asked for, making room
// if it can. With the room that is left it loads the newest parts, before they are asked for.
func (s *Store) fill(ctx context.Context) {
	missing, latest := s.survey()
	for _, c := range missing {
		if ctx.Err() != nil || c.claim == guessed && len(s.asked) > 0 {
			return
		}
		if !s.makeRoom(&Part{bytes: leastSize(c.view, c.part)}, c) {
			continue
		}
		var part *Part
		err := panics.Contain(s.Log, "loading a part of "+string(c.view.Name), func() (err error) {
			part, err = s.load(ctx, c, latest[c.view.ID])
			return err
		})
		if err != nil {
			s.Log.Debug("a part was not loaded", "view", c.view.Name, "part", c.part.Name, "error", err)
			s.noteSetback(c.part, err)
			if errors.Is(err, errNoRoom) && c.claim == guessed {
				return // the budget is as good as full
			}
			continue
		}
		s.add(c, part)
		latest[c.view.ID] = part
	}
}

var errNoRoom = errors.New("it does not fit")

// noteSetback starts with a short pause, since most failures pass soon: just after a start,
// no broker is known yet.
func (s *Store) noteSetback(part catalog.Part, err error) {
	pause := min(max(2*s.setbacks[part.Name].pause, firstPause), longestPause)
	if errors.Is(err, errNoRoom) {
		pause = longestPause
	}
	s.setbacks[part.Name] = setback{pause, s.Now().Add(pause)}
}

// load reads a part and makes room for it.
func (s *Store) load(ctx context.Context, c candidate, like *Part) (*Part, error) {
	part, err := s.Load(ctx, c.view, c.part, like)
	switch {
	case err != nil || s.makeRoom(part, c):
		return part, err
	case c.claim > guessed && part.shares(like): // its neighbours' values may be what is too much
		return s.load(ctx, c, nil)
	}
	return nil, errNoRoom
}

func (s *Store) add(c candidate, part *Part) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size.add(part)
	s.size.bytes += part.growth
	part.admit()
	h := &held{Part: part, indexed: c.claim == indexed}
	if c.asked {
		h.used = s.Now()
	}
	s.parts[c.part.Name] = h
}

// survey drops the parts that the catalog no longer names, and lists the missing ones.
// It also gives each view's newest part that is held.
func (s *Store) survey() (missing []candidate, latest map[catalog.ID]*Part) {
	views, now := s.Views(), s.Now()
	maps.DeleteFunc(s.setbacks, func(_ string, b setback) bool { return now.Sub(b.retry) >= longestPause })
	pausing := false // in which case guesses are not tried one after another
	for _, b := range s.setbacks {
		pausing = pausing || now.Before(b.retry)
	}
	var all []candidate
	for _, view := range views {
		for _, bucket := range view.Buckets {
			for _, part := range bucket.Parts {
				if servable(view.View) {
					all = append(all, candidate{view: view.View, part: part, bucket: bucket})
				}
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := make(map[string]*held, len(s.parts))
	missing, latest = all[:0], map[catalog.ID]*Part{}
	for _, c := range all {
		c.asked = s.wanted[c.part.Name]
		if len(c.view.Indexes) > 0 {
			c.claim = indexed
		} else if c.asked {
			c.claim = wanted
		}
		failed := now.Before(s.setbacks[c.part.Name].retry)
		if h := s.parts[c.part.Name]; h != nil {
			kept[c.part.Name], latest[c.view.ID], h.indexed = h, h.Part, c.claim == indexed
		} else if !failed && (c.claim > guessed || !pausing) {
			missing = append(missing, c)
		}
	}
	for name, h := range s.parts {
		if kept[name] == nil {
			s.size.remove(h.Part)
		}
	}
	s.parts, s.wanted = kept, map[string]bool{}
	slices.SortStableFunc(missing, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.claim, a.claim), cmp.Compare(b.bucket.Range.Start, a.bucket.Range.Start))
	})
	return missing, latest
}

// displaces reports whether a part may be evicted for c.
func (c candidate) displaces(h *held, now time.Time) bool {
	if h.indexed != (c.claim == indexed) {
		return !h.indexed
	}
	return c.asked && now.Sub(h.used) >= protection
}

// makeRoom reports whether a part fits, after evicting the least recently used parts
// that c displaces. It evicts nothing in vain.
func (s *Store) makeRoom(part *Part, c candidate) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size.add(part)
	defer s.size.remove(part)
	fits := func() bool { return s.size.bytes+part.growth <= s.Budget }
	if fits() || c.claim == guessed {
		return fits()
	}
	names := s.displacedBy(c)
	for i, name := range names {
		if s.size.remove(s.parts[name].Part); fits() {
			for _, evicted := range names[:i+1] {
				delete(s.parts, evicted)
			}
			return true
		}
	}
	for _, name := range names {
		s.size.add(s.parts[name].Part)
	}
	return false
}

// displacedBy lists the parts that may be evicted for c, least recently used first.
func (s *Store) displacedBy(c candidate) (names []string) {
	now := s.Now()
	for name, h := range s.parts {
		if c.displaces(h, now) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return s.parts[a].used.Compare(s.parts[b].used) })
	return names
}
