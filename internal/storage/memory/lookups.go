package memory

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/panics"
	"decant/internal/quirk"
)

// lookups keeps Pinot's answers to questions. No query waits for one.
type lookups struct {
	wanted chan evaluation

	mu      sync.Mutex
	entries *simplelru.LRU[lookupKey, *lookupEntry]
	// askedOnce is apart from the entries, so that questions which never recur evict no answer.
	askedOnce *simplelru.LRU[lookupKey, struct{}]
	bytes     int64
}

// lookupKey is equal for questions that have the same answer.
type lookupKey struct {
	view   catalog.ID
	engine quirk.Profile
	text   [sha256.Size]byte
}

type lookupEntry struct {
	lookup *lookup // nil until Pinot has answered
	// queued says that an evaluation is waiting or under way. None begins before retry.
	queued bool
	retry  time.Time
}

const (
	mostLookups = 1024
	// lookupShare is the part of the budget that lookups may take, beside it.
	lookupShare = 8
	// failurePause follows an evaluation that failed, as one of too many values does every time.
	failurePause = time.Minute
)

func newLookups() *lookups {
	l := &lookups{wanted: make(chan evaluation, 64)}
	// These fail only on a bad size.
	l.entries, _ = simplelru.NewLRU(mostLookups, func(_ lookupKey, entry *lookupEntry) { l.drop(entry) })
	l.askedOnce, _ = simplelru.NewLRU[lookupKey, struct{}](mostLookups, nil)
	return l
}

func (q question) key(view catalog.ID, mode aggregate.Mode) lookupKey {
	return lookupKey{view, mode.Profile, sha256.Sum256(fmt.Append(nil, mode.Nulls, " ", q.clause, " ", q.expr, " ", q.keys))}
}

// drop forgets an entry's lookup. The lock must be held.
func (l *lookups) drop(entry *lookupEntry) {
	if entry.lookup != nil {
		l.bytes -= entry.lookup.bytes
		entry.lookup = nil
	}
}

func (l *lookups) get(key lookupKey) *lookup {
	l.mu.Lock()
	defer l.mu.Unlock()
	if entry, ok := l.entries.Get(key); ok {
		return entry.lookup
	}
	return nil
}

// want has a question evaluated when it is asked for the second time. One with a literal
// that changes at every query never is.
func (l *lookups) want(e evaluation, now time.Time) {
	key := e.key()
	l.mu.Lock()
	defer l.mu.Unlock()
	entry, known := l.entries.Get(key)
	if !known {
		if !l.askedOnce.Remove(key) {
			l.askedOnce.Add(key, struct{}{})
			return
		}
		entry = &lookupEntry{}
		l.entries.Add(key, entry)
	}
	if entry.queued || now.Before(entry.retry) {
		return
	}
	select {
	case l.wanted <- e:
		entry.queued = true
	default: // a later query asks again
	}
}

// put takes the outcome of an evaluation, and evicts the least recently used lookups that no longer fit.
func (l *lookups) put(key lookupKey, outcome lookupEntry, room int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry, known := l.entries.Peek(key)
	if !known {
		return
	}
	l.drop(entry)
	*entry = outcome
	if outcome.lookup != nil {
		l.bytes += outcome.lookup.bytes
	}
	for l.bytes > room {
		l.entries.RemoveOldest()
	}
}

// evaluateWanted has Pinot answer the wanted questions, one at a time, until ctx ends.
func (s *Store) evaluateWanted(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case e := <-s.lookups.wanted:
			s.evaluate(ctx, e)
		}
	}
}

func (s *Store) evaluate(ctx context.Context, e evaluation) {
	key := e.key()
	room := s.Budget / lookupShare
	earlier := s.lookups.get(key)
	var answer *lookup
	err := panics.Contain(s.Log, "evaluating an expression", func() (err error) {
		answer, err = e.run(ctx, s.Ask, earlier)
		return err
	})
	if err == nil && answer.bytes > room/2 {
		err = errors.New("its results are too large")
	}
	if err != nil {
		s.Log.Debug("an expression was not evaluated", "view", e.view.Name, "error", err)
		s.lookups.put(key, lookupEntry{lookup: earlier, retry: s.Now().Add(failurePause)}, room)
		return
	}
	// The pause bounds the queries that are sent if a part has a value that no answer names.
	s.lookups.put(key, lookupEntry{lookup: answer, retry: s.Now().Add(firstPause)}, room)
}
