package exec

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/storage/memory"
	"decant/internal/timerange"
)

// extracts keeps the extracts that queries ask for. No query waits for one to be loaded.
type extracts struct {
	wanted chan wantedExtract

	mu      sync.Mutex
	entries *simplelru.LRU[extractKey, *extractEntry]
	bytes   int64
}

// extractKey is equal for extracts of the same rows.
type extractKey struct {
	view catalog.ID
	// An edge is of one build of a bucket. A tail is of one inventory, which names its segments.
	// The pointer is weak, since a stream's every commit leaves a large inventory behind.
	bucket    catalog.ID
	inventory weak.Pointer[freshness.Inventory]
	time      timerange.Range
	byInstant bool
}

type extractEntry struct {
	// pieces is empty until it has been loaded. An edge is one piece. A tail gains one with
	// each read that finds new rows.
	pieces []*memory.Extract
	// reached is how far those pieces have got.
	reached position
	// asOf is when the last read began.
	asOf time.Time
	// queued says that a load is waiting or under way. After a failure, none begins before retry.
	queued bool
	retry  time.Time
}

// wantedExtract is all that is needed to load one.
type wantedExtract struct {
	plan.Extract
	view      *catalog.View
	inventory *freshness.Inventory
	settings  *pinot.Settings
	// earlier is the pieces of a tail that are kept, and from is where they end.
	earlier []*memory.Extract
	from    position
}

// position gives, for each consuming segment, the number of its first row that has not been read.
type position map[string]int64

const (
	mostExtracts = 4096
	// mostPieces keeps a scan of a tail quick. With that many, the tail is read whole again.
	mostPieces = 64
	// extractShare is the part of --memory that extracts may take, beside it.
	extractShare = 8
	// extractPause follows a load that failed, as one of too many groups does every time.
	extractPause = 30 * time.Second
)

func newExtracts() *extracts {
	x := &extracts{wanted: make(chan wantedExtract, 256)}
	x.entries, _ = simplelru.NewLRU(mostExtracts, func(_ extractKey, entry *extractEntry) { x.drop(entry) }) // fails only on a bad size
	return x
}

// drop forgets an entry's pieces. The lock must be held.
func (x *extracts) drop(entry *extractEntry) {
	x.bytes -= entry.size()
	entry.pieces = nil
}

func (e *extractEntry) size() (bytes int64) {
	for _, piece := range e.pieces {
		bytes += piece.Bytes()
	}
	return bytes
}

func (w wantedExtract) key() extractKey {
	if w.Bucket == nil {
		return extractKey{view: w.view.ID, inventory: weak.Make(w.inventory)}
	}
	return extractKey{view: w.view.ID, bucket: w.Bucket.ID, time: w.Range, byInstant: w.ByInstant}
}

// recall gives a scan of a node's extracts, and asks for those that are missing.
func (e *Executor) recall(node *plan.Recall, settings *pinot.Settings) (scan *memory.Scan, withTail bool) {
	if e.Memory == nil || !e.Memory.CanExtract(node.View, node.Program, node.Source, node.Zone) {
		return nil, false
	}
	now := e.Now()
	want := func(extract plan.Extract) wantedExtract {
		return wantedExtract{Extract: extract, view: node.View, inventory: node.Inventory, settings: settings}
	}
	prepare := func(found []*memory.Extract) *memory.Scan {
		return e.Memory.PrepareExtracts(node.View, found, node.Cuts, node.Program, node.Source, node.Zone)
	}

	var found []*memory.Extract
	for _, edge := range node.Edges {
		found = append(found, e.extracts.get(want(edge), time.Time{}, now)...)
	}
	var tail []*memory.Extract
	if node.Tail != nil {
		tail = e.extracts.get(want(*node.Tail), node.TailSince, now)
	}
	if len(found) < len(node.Edges) {
		return nil, false
	}
	// A tail was read while the table was as the inventory has it, so later changes do not matter.
	if tail != nil {
		if scan := prepare(slices.Concat(found, tail)); scan != nil {
			return scan, true
		}
	}

	// The guard of a scan is cheap only through ZooKeeper. With no scan, the plan's own check is enough.
	hearing := e.Monitor.Hear(node.Inventory)
	if hearing == freshness.Changed || hearing == freshness.Deaf && node.Rest != nil {
		return nil, false
	}
	return prepare(found), false
}

// get gives the pieces of an extract that was read no earlier than since, or nil. It has one loaded when it is asked for
// a second time, since many edges never are, and loaded again when half of its time has gone.
func (x *extracts) get(want wantedExtract, since, now time.Time) []*memory.Extract {
	x.mu.Lock()
	defer x.mu.Unlock()
	entry, seen := x.entries.Get(want.key())
	if !seen {
		x.entries.Add(want.key(), &extractEntry{})
		return nil
	}
	ageing := !since.IsZero() && entry.asOf.Before(since.Add(now.Sub(since)/2))
	if (entry.pieces == nil || ageing) && !entry.queued && !now.Before(entry.retry) {
		if len(entry.pieces) < mostPieces {
			want.earlier = entry.pieces
			want.from = entry.reached
		}
		select {
		case x.wanted <- want:
			entry.queued = true
		default: // a later query asks again
		}
	}
	if entry.asOf.Before(since) {
		return nil
	}
	return entry.pieces
}

// put takes the outcome of a load, and evicts the least recently used extracts that no longer fit.
func (x *extracts) put(key extractKey, loaded extractEntry, room int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	entry, known := x.entries.Peek(key)
	if !known {
		return
	}
	x.drop(entry)
	*entry = loaded
	x.bytes += entry.size()
	for x.bytes > room {
		x.entries.RemoveOldest()
	}
}

// LoadExtracts loads the extracts that queries ask for, one at a time, until ctx ends.
func (e *Executor) LoadExtracts(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case want := <-e.extracts.wanted:
			room := e.Memory.Budget / extractShare
			loaded := extractEntry{asOf: e.Now()}
			err := panics.Contain(e.Log, "loading an extract", func() (err error) {
				loaded.pieces, loaded.reached, err = e.readExtract(ctx, want)
				return err
			})
			if err == nil && loaded.size() > room/4 {
				err = errors.New("it is too large")
			}
			if err != nil {
				e.Log.Debug("an extract was not loaded", "view", want.view.Name, "range", want.Range, "error", err)
				pause := extractPause
				if errors.Is(err, errChangedMeanwhile) {
					pause = time.Second
				}
				loaded = extractEntry{retry: e.Now().Add(pause)}
			}
			e.extracts.put(want.key(), loaded, room)
		}
	}
}
