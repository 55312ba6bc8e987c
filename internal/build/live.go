package build

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Live gives the rows that a view which stores states would have if it were built now, and
// from the consuming segments too. Sinks read them, and editions store those that the
// fingerprinted buckets lack. It is not safe for concurrent use.
type Live struct {
	builder   *Builder
	occupancy Occupancy
	sealed    sealedTally
}

// Live starts to follow the view.
func (b *Builder) Live() *Live { return &Live{builder: b} }

// LiveBucket is one bucket of a Live, built or not.
type LiveBucket struct {
	Range timerange.Range
	// Stamp changes whenever the rows may have. A refresh alone leaves it as it is.
	Stamp string
	// Streaming says that the rows depend on how far a replica has consumed.
	Streaming bool
	// Covered says that the fingerprinted bucket has just these rows, if its proof holds.
	Covered bool

	builder   *Builder
	status    *freshness.Status
	read      []freshness.Segment // the sealed segments that old does not hold
	consuming bool                // whether the consuming segments have rows here
	old       *catalog.Bucket
}

// Buckets lists the buckets that may have rows, newest first.
func (l *Live) Buckets(ctx context.Context, status *freshness.Status) ([]*LiveBucket, error) {
	if status.Problem != nil {
		return nil, status.Problem
	}
	status, err := l.builder.loads.checkDates(ctx, status)
	if err != nil {
		return nil, err
	}
	if err := l.builder.Locate(ctx, status, &l.occupancy); err != nil {
		return nil, err
	}
	consuming, err := l.builder.takeTally(ctx, status, status.Inventory.Consuming)
	if err == nil && status.Inventory.Table.Upsert() {
		err = l.sealed.update(ctx, l.builder, status)
	}
	if err != nil {
		return nil, err
	}
	named := make(map[string]freshness.Segment, len(status.Inventory.Sealed))
	for _, segment := range status.Inventory.Sealed {
		named[segment.Name] = segment
	}
	var buckets []*LiveBucket
	for _, r := range l.ranges(status, consuming) {
		b := &LiveBucket{Range: r, builder: l.builder, status: status, consuming: len(consuming[r]) > 0, old: &catalog.Bucket{}}
		stamp := b.divide(named)
		if stamp != "" {
			b.Stamp = fmt.Sprint(status.ID, status.Quarantined, stamp, consuming[r], l.sealed.buckets[r])
			b.Streaming = b.consuming || status.Inventory.Table.Upsert()
			buckets = append(buckets, b)
		}
	}
	return buckets, nil
}

func (l *Live) ranges(status *freshness.Status, consuming tally) []timerange.Range {
	ranges, _ := l.occupancy.Unbuilt(status)
	ranges = slices.AppendSeq(ranges, maps.Keys(consuming))
	for _, bucket := range status.Buckets {
		ranges = append(ranges, bucket.Range)
	}
	slices.SortFunc(ranges, func(a, b timerange.Range) int { return cmp.Compare(b.Start, a.Start) })
	return slices.Compact(ranges)
}

// divide chooses what to take from the view and what from the base table. It gives a
// stamp for the rows of the sealed segments, or nothing if the bucket has no rows at all.
func (b *LiveBucket) divide(named map[string]freshness.Segment) (stamp string) {
	status := b.status
	reloadable := true
	var sources []freshness.Segment
	built := status.Overlapping(b.Range)
	if len(built) == 0 {
		sources = status.Sources(b.Range)
		b.read = sources
	} else {
		sources = slices.Clone(built[0].Added)
		reloadable = built[0].Fingerprint.Reloaded != nil
		for _, name := range built[0].Held {
			sources = append(sources, named[name])
		}
		// An upsert may have superseded rows that the view holds.
		trusted := built[0].State() == freshness.Valid && built[0].Mergeable() && status.Quarantined == 0 && !status.Inventory.Table.Upsert()
		b.Covered = !b.consuming && len(built[0].Added) == 0 && (built[0].Cause == "" || built[0].Cause == freshness.NullFound)
		b.read = sources
		if trusted {
			b.read = built[0].Added
			b.old = built[0].Bucket
		}
	}
	if len(sources) == 0 && !b.consuming {
		return ""
	}
	fingerprint := status.Fingerprint(b.Range, sources, false)
	stamp = fmt.Sprint(fingerprint.Segments.Checksum(), fingerprint.Settings, int64(fingerprint.Boundary))
	if reloadable {
		stamp += fmt.Sprint(" ", status.Inventory.LoadStamp(sources))
	}
	return stamp
}

// Read gives emit some columns of the storage table for each row. It stores nothing. If it
// fails, the rows that it gave may lack those of a segment.
func (b *LiveBucket) Read(ctx context.Context, columns []string, emit func([]pinot.Value) error) error {
	return b.attempt(ctx, &catalog.Bucket{Range: b.Range}, func(ctx context.Context, a *attempt) error {
		reader, err := newGroupReader(a)
		if err != nil {
			return err
		}
		return reader.readAll(ctx, b.old.Rows(), reader.layout.emitter(columns, emit))
	})
}

// Store writes the rows as one of an edition's Extras.
func (b *LiveBucket) Store(ctx context.Context) (*catalog.Bucket, error) {
	bucket := &catalog.Bucket{ID: catalog.NewID(), Range: b.Range, Stamp: b.StampHash()}
	// The fingerprint proves nothing here. It tells a folder which sealed segments the rows are from.
	bucket.Fingerprint = b.status.Fingerprint(b.Range, b.status.Sources(b.Range), false)
	err := b.attempt(ctx, bucket, func(ctx context.Context, a *attempt) error {
		writer, _, err := writeGroups(ctx, a)
		if err == nil {
			err = writer.Flush(ctx)
		}
		if err := a.keepNull(err); err != nil {
			return err
		}
		if err := a.awaitParts(ctx); err != nil {
			return err
		}
		return a.checkListed(ctx, b.read)
	})
	bucket.Built = timerange.At(b.builder.now())
	return bucket, err
}

// StampHash is the Stamp as the catalog stores it.
func (b *LiveBucket) StampHash() catalog.Hash { return hashOf(b.Stamp) }

func hashOf(stamp string) catalog.Hash {
	sum := sha256.Sum256([]byte(stamp))
	return catalog.Hash(binary.BigEndian.Uint64(sum[:]))
}

// attempt runs some work on the bucket's segments, and proves that the broker served the sealed
// ones meanwhile. Every segment is read by name, so none counts twice.
func (b *LiveBucket) attempt(ctx context.Context, bucket *catalog.Bucket, work func(context.Context, *attempt) error) error {
	ctx, cancel := context.WithTimeout(ctx, b.builder.timeout)
	defer cancel()
	if _, err := b.builder.loads.awaitLoaded(ctx, b.status, b.read); err != nil {
		return err
	}
	segments := slices.Clone(b.read)
	if b.consuming {
		for _, name := range b.status.Inventory.Consuming {
			segments = append(segments, freshness.Segment{Segment: pinot.Segment{Name: name}})
		}
	}
	return b.builder.attempt(ctx, b.status, segments, b.old, bucket, func(ctx context.Context, a *attempt) error {
		if err := a.source.checkServed(ctx, b.read); err != nil {
			return err
		}
		if err := work(ctx, a); err != nil {
			return err
		}
		return a.source.checkServed(ctx, b.read)
	})
}
