package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/timerange"
)

// Live gives the rows that a view over one table would have if it were built now,
// and from the consuming segments too. It stores nothing and takes no lease or build
// slot. It is not safe for concurrent use.
type Live struct {
	refresher *Refresher
	view      catalog.ID
	survey    survey
	sealed    sealedCensus
}

// Live starts to follow a view.
func (r *Refresher) Live(view catalog.ID) *Live { return &Live{refresher: r, view: view} }

// LiveBucket is one bucket of a Live, built or not.
type LiveBucket struct {
	Range timerange.Range
	// Stamp changes whenever the rows may have. A refresh alone leaves it as it is.
	Stamp string
	// Streaming says that the rows depend on how far a replica has consumed.
	Streaming bool

	worker    *worker
	status    *freshness.Status
	read      []freshness.Segment // the sealed segments that old does not hold
	consuming bool                // whether the consuming segments have rows here
	old       *catalog.Bucket
}

// Buckets lists the buckets that may have rows, newest first.
func (l *Live) Buckets(ctx context.Context, view *catalog.Entry) ([]*LiveBucket, error) {
	w := l.refresher.worker(l.view)
	status := w.Monitor.Status(view)
	if status.Problem != nil {
		return nil, status.Problem
	}
	status, err := w.checkDates(ctx, status)
	if err != nil {
		return nil, err
	}
	if err := l.survey.update(ctx, w, status); err != nil {
		return nil, err
	}
	consuming, err := w.takeCensus(ctx, status, status.Inventory.Consuming)
	if err == nil && status.Inventory.Table.Upsert() {
		err = l.sealed.update(ctx, w, status)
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
		b := &LiveBucket{Range: r, worker: w, status: status, consuming: len(consuming[r]) > 0, old: &catalog.Bucket{}}
		if stamp := b.plan(named); stamp != "" {
			b.Stamp = fmt.Sprint(status.ID, status.Quarantined, stamp, consuming[r], l.sealed.census[r])
			b.Streaming = b.consuming || status.Inventory.Table.Upsert()
			buckets = append(buckets, b)
		}
	}
	return buckets, nil
}

func (l *Live) ranges(status *freshness.Status, consuming census) []timerange.Range {
	ranges := slices.Collect(maps.Keys(consuming))
	jobs, _ := l.survey.jobs(status)
	for _, j := range jobs {
		ranges = append(ranges, j.Range)
	}
	for _, bucket := range status.Buckets {
		ranges = append(ranges, bucket.Range)
	}
	slices.SortFunc(ranges, func(a, b timerange.Range) int { return cmp.Compare(b.Start, a.Start) })
	return slices.Compact(ranges)
}

// plan chooses what to take from the view and what from the base table. It gives a
// stamp for the rows of the sealed segments, or nothing if the bucket has no rows at all.
func (b *LiveBucket) plan(named map[string]freshness.Segment) (stamp string) {
	status, reloadable := b.status, true
	var sources []freshness.Segment
	if built := status.Overlapping(b.Range); len(built) == 0 {
		sources = status.Sources(b.Range)
		b.read = sources
	} else {
		sources, reloadable = slices.Clone(built[0].Added), built[0].Fingerprint.Reloaded != nil
		for _, name := range built[0].Held {
			sources = append(sources, named[name])
		}
		// An upsert may have superseded rows that the view holds.
		trusted := built[0].State() == freshness.Valid && built[0].Mergeable() && status.Quarantined == 0 && !status.Inventory.Table.Upsert()
		if b.read = sources; trusted {
			b.read, b.old = built[0].Added, built[0].Bucket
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

// Read gives emit some columns of the storage table for each row. It names the
// segments that it reads, so none counts twice. If it fails, the rows that it gave
// may lack those of a segment.
func (b *LiveBucket) Read(ctx context.Context, columns []string, emit func([]pinot.Value) error) error {
	ctx, cancel := context.WithTimeout(ctx, b.worker.BuildTimeout)
	defer cancel()
	if _, err := b.worker.awaitLoaded(ctx, b.status, b.read); err != nil {
		return err
	}
	broker, err := b.worker.Client.OpenSession(ctx, b.status.Base)
	if err != nil {
		return err
	}
	defer broker.Close()
	attempt := &build{worker: b.worker, status: b.status, broker: broker, read: slices.Clone(b.read), old: b.old, bucket: &catalog.Bucket{Range: b.Range}}
	if b.consuming {
		for _, name := range b.status.Inventory.Consuming {
			attempt.read = append(attempt.read, freshness.Segment{Segment: pinot.Segment{Name: name}})
		}
	}
	r, err := attempt.newReader()
	if err != nil {
		return err
	}
	served := func() error {
		return cmp.Or(checkServed(ctx, broker, b.status.Inventory.Table, b.read), attempt.checkBoundary(ctx))
	}
	if err := served(); err != nil {
		return err
	}
	err = r.emitRows(ctx, columns, emit)
	if errors.Is(err, merge.ErrPartMissing) {
		b.worker.Suspect(b.status.ID)
	}
	if err != nil {
		return err
	}
	return served()
}
