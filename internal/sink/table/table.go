// Package table reads a Pinot table for a sink, with no view in between.
//
// A record never changes at its position in a segment; all that changes is whether queries see it.
// So one query gives the positions of the rows that the table has at one moment, and the rows
// at those positions can then be read at leisure, even after upserts have superseded them.
package table

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"decant/freshness"
	"decant/internal/build"
	"decant/internal/pinot"
	"decant/internal/sink/feed"
	"decant/internal/timerange"
)

// Config is what a Source needs.
type Config struct {
	Client  *pinot.Client
	Monitor *freshness.Monitor
	Now     func() time.Time
}

// Source lists one table's chunks. It is not safe for concurrent use.
type Source struct {
	config Config
	name   pinot.TableName
	key    []string
	checks *build.TableChecks

	layout    *feed.Layout
	signature string // of the layout's columns
	// loaded is the last inventory whose segments the servers were seen to hold, and reloadable
	// names those of them whose rows a reload can change.
	loaded     *freshness.Inventory
	reloadable map[string]bool
	shown      shownByHybrid
	last       *moment
}

// moment is the table's chunks, and when they were found.
type moment struct {
	inventory *freshness.Inventory
	records   int64 // in the consuming segments, also the superseded ones
	buckets   []*feed.Bucket
	expires   time.Time
}

const (
	// chunkRows is how many positions of a segment make a chunk. It is stored in labels, so it can never change.
	chunkRows = 1 << 16
	// replicaLag is when a table that has stopped moving is listed once more, in case a replica was behind.
	replicaLag = 5 * time.Second
	// longestRest bounds how long a change that moves no count, such as the end of a TTL, goes unseen.
	longestRest = time.Minute
)

// New makes a Source. The key may be empty.
func New(config Config, name pinot.TableName, key []string) *Source {
	return &Source{config: config, name: name, key: key, checks: build.NewTableChecks(config.Client, config.Monitor)}
}

// List is a feed.Source.
func (s *Source) List(ctx context.Context) (*feed.Listing, error) {
	inventory, err := s.inventory(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.prepare(ctx, inventory); err != nil {
		return nil, err
	}
	if err := s.advance(ctx, inventory); err != nil {
		return nil, err
	}
	origin := feed.Origin{
		Boundary: inventory.Boundary.Start, Segments: map[string]bool{},
		Retention: sync.OnceValues(func() (pinot.Retention, error) { return s.config.Client.Retention(ctx, s.name) }),
	}
	for _, name := range slices.Concat(freshness.Names(inventory.Sealed), inventory.Consuming) {
		origin.Segments[name] = true
	}
	return &feed.Listing{Layout: s.layout, Buckets: s.last.buckets, Origin: origin}, nil
}

// inventory gives the table as a check that begins now finds it.
func (s *Source) inventory(ctx context.Context) (*freshness.Inventory, error) {
	now := s.config.Now()
	// If the cheap check fails, CheckAfter scans.
	_ = s.config.Monitor.Confirm(ctx, s.name, freshness.Need{Scope: freshness.Everything, Since: now})
	table, err := s.config.Monitor.CheckAfter(ctx, s.name, now.Add(-time.Nanosecond))
	switch {
	case err != nil:
		return nil, pinot.Unsettled("cannot check table %s: %v", s.name, err)
	case table.Inventory.Table == nil:
		return nil, fmt.Errorf("table %s does not exist", s.name)
	case len(table.Inventory.Sealed) == 0 && !table.Inventory.Streams() && now.Sub(table.Changed) < replicaLag:
		// A table that is being dropped loses its segments first, which must not empty the target.
		return nil, pinot.Unsettled("table %s has just lost all its segments", s.name)
	}
	return table.Inventory, nil
}

// prepare lays out the rows, and waits for the servers, whenever the table has changed.
func (s *Source) prepare(ctx context.Context, inventory *freshness.Inventory) error {
	if inventory == s.loaded {
		return nil
	}
	layout, err := feed.OfTable(inventory.Table).KeyedBy(s.key)
	if err != nil {
		return err
	}
	s.reloadable, err = s.checks.AwaitLoaded(ctx, inventory)
	if err != nil {
		return err
	}
	signature := ""
	for _, column := range layout.Columns {
		signature += fmt.Sprintln(column.Name, column.Type, column.List)
	}
	if signature != s.signature {
		s.layout = layout
		s.signature = signature
	}
	s.loaded = inventory
	return nil
}

// advance finds the table's chunks again, unless it has not moved.
func (s *Source) advance(ctx context.Context, inventory *freshness.Inventory) error {
	now := s.config.Now()
	next := &moment{inventory: inventory, expires: now.Add(replicaLag)}
	if inventory.Streams() {
		records, err := s.config.Client.CountRecords(ctx, s.name.With(pinot.Realtime), inventory.Consuming)
		if err != nil {
			return pinot.Unsettled("cannot count the consuming rows of %s: %v", s.name, err)
		}
		next.records = records
	}
	if s.last != nil && s.last.inventory == inventory && s.last.records == next.records {
		if now.Before(s.last.expires) {
			return nil
		}
		next.expires = now.Add(longestRest)
	}
	positions, err := s.positions(ctx, inventory)
	if err != nil {
		return err
	}
	for _, segment := range newestFirst(inventory, now) {
		next.buckets = append(next.buckets, s.chunks(inventory, segment, positions[segment.Name])...)
	}
	s.last = next
	return nil
}

// newestFirst lists all the segments. A consuming one is taken to end now.
func newestFirst(inventory *freshness.Inventory, now time.Time) []freshness.Segment {
	segments := slices.Clone(inventory.Sealed)
	slices.SortStableFunc(segments, func(a, b freshness.Segment) int { return cmp.Compare(a.Time.End, b.Time.End) })
	for _, name := range inventory.Consuming {
		time := timerange.Range{Start: timerange.Min, End: timerange.At(now)}
		segments = append(segments, freshness.Segment{Segment: pinot.Segment{Name: name, Type: pinot.Realtime, Consuming: true, Time: time}})
	}
	slices.Reverse(segments)
	return segments
}

// chunks gives a bucket for each chunk of a segment that has one of some positions, which may be nil.
func (s *Source) chunks(inventory *freshness.Inventory, segment freshness.Segment, positions *roaring.Bitmap) []*feed.Bucket {
	if positions == nil || positions.IsEmpty() {
		return nil
	}
	version := fmt.Sprint(feed.MarkOf([]byte(s.signature)), segment.Hash)
	if segment.Consuming || s.reloadable[segment.Name] {
		version += fmt.Sprint(" ", inventory.LoadStamp([]freshness.Segment{segment}))
	}
	var buckets []*feed.Bucket
	for number := int(positions.Maximum() / chunkRows); number >= 0; number-- {
		c := &chunk{source: s, layout: s.layout, inventory: inventory, segment: segment, positions: roaring.New()}
		c.positions.AddRange(uint64(number)*chunkRows, uint64(number+1)*chunkRows)
		c.positions.And(positions)
		if c.positions.IsEmpty() {
			continue
		}
		buckets = append(buckets, &feed.Bucket{
			Label: feed.ChunkLabel(segment.Name, number), Layout: s.layout, Stamp: version + " " + digest(c.positions), Streaming: segment.Consuming,
			Read:     c.read,
			Segments: func() ([]pinot.Segment, bool) { return []pinot.Segment{segment.Segment}, true },
		})
	}
	return buckets
}

// digest is the same for equal sets, however they are encoded.
func digest(positions *roaring.Bitmap) string {
	first := uint64(positions.Minimum())
	last := uint64(positions.Maximum())
	if positions.GetCardinality() == last-first+1 {
		return fmt.Sprint(first, "-", last)
	}
	var bits [chunkRows / 8]byte
	positions.Iterate(func(position uint32) bool {
		bits[position%chunkRows/8] |= 1 << (position % 8)
		return true
	})
	return fmt.Sprint(feed.MarkOf(bits[:]))
}
