package storage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Sweeper looks after the parts of one view. It is not safe for concurrent use.
type Sweeper struct {
	store *Store
	view  catalog.ID

	swept    time.Time
	unused   sightings       // of parts that the catalog does not name
	unserved sightings       // of parts that no server holds
	awaited  map[string]bool // those of them that hold history, and have been logged
	vetted   map[string]bool // others' parts, which an audit has seen
	deleted  map[string]bool // parts, at the last sweep
	forgot   time.Time       // when the records of deleted parts were last removed

	// reads has a time before each read of the view began: that of the last listing which lacked it.
	reads       sightings
	readsListed time.Time

	tidy tidyTable // as of the last look, if that found nothing amiss
}

// tidyTable is a view whose storage table served all its parts and no others, while that had some counters.
type tidyTable struct {
	view     *catalog.Entry
	counters pinot.PlacementCounters
}

// NewSweeper makes a view's Sweeper.
func (s *Store) NewSweeper(view catalog.ID) *Sweeper {
	return &Sweeper{store: s, view: view, swept: s.now(), unused: sightings{}, unserved: sightings{}, reads: sightings{}}
}

// Swept is when the storage table was last looked at.
func (s *Sweeper) Swept() time.Time { return s.swept }

// Needed reports whether Tend has anything to do. It needs no lease. It lists the table's segments
// only if something has changed, so that an idle view costs the same however many it has.
func (s *Sweeper) Needed(ctx context.Context) (bool, error) {
	view := s.store.catalog.Snapshot().View(s.view)
	if view == nil {
		return false, catalog.ErrNotFound
	}
	counters, unknown := s.store.placementCounters(ctx, view.Storage.Table)
	now := tidyTable{view, counters}
	if unknown == nil && now == s.tidy {
		s.swept = s.store.now()
		return false, nil
	}
	d, err := s.inspect(ctx)
	needed := err == nil && len(d.lost)+len(d.discarded)+len(d.broken) > 0
	if err == nil && unknown == nil && !needed && d.allServed {
		s.tidy = now
	}
	return needed, err
}

func (s *Store) placementCounters(ctx context.Context, table pinot.TableName) (pinot.PlacementCounters, error) {
	cluster, err := s.cluster(ctx)
	if err != nil {
		return pinot.PlacementCounters{}, err
	}
	return s.client.PlacementCounters(ctx, cluster, table.With(pinot.Offline))
}

// damage is how a storage table differs from the catalog.
type damage struct {
	lost      []*catalog.Bucket // not marked so yet
	discarded []string          // parts that the catalog replaced, or uploaded and has not published
	broken    []string          // the catalog's parts that no server has held for the grace period
	allServed bool
}

func (s *Sweeper) inspect(ctx context.Context) (d damage, err error) {
	view := s.store.catalog.Snapshot().View(s.view)
	if view == nil {
		return d, catalog.ErrNotFound
	}
	s.swept = s.store.now()
	present, err := listParts(ctx, s.store.client, view.View)
	if err != nil {
		return d, err
	}
	spare, err := s.store.catalog.SortSpareParts(ctx, s.view, unnamed(view, present))
	if err != nil {
		return d, err
	}
	if err := s.vet(ctx, spare.Unrecorded); err != nil {
		return d, err
	}
	s.forgetDeletedParts(ctx, present)

	others := setOf(slices.Concat(spare.Inherited, spare.Unrecorded))
	own := slices.DeleteFunc(present, func(part string) bool { return others[part] })
	unserved, err := s.findUnserved(ctx, view, own)
	d.allServed = err == nil && len(unserved) == 0
	if len(unserved) > 0 && !s.baseServed(ctx, view) {
		unserved = nil
	}
	d.broken = s.findBroken(view, unserved)
	sound := setOf(own)
	for _, name := range d.broken {
		delete(sound, name)
	}
	for _, bucket := range view.AllBuckets() {
		if !bucket.Lost && slices.ContainsFunc(bucket.Parts, func(part catalog.Part) bool { return !sound[part.Segment()] }) {
			d.lost = append(d.lost, bucket)
		}
	}
	d.discarded = slices.DeleteFunc(spare.Discarded, func(part string) bool { return !sound[part] })
	return d, nil
}

// findBroken takes the segments that no server holds now, and gives those that are to be deleted and built
// again. It leaves out any that holds history: that cannot be built again, and its server may come back.
func (s *Sweeper) findBroken(view *catalog.Entry, unserved []string) []string {
	s.unserved.renew(unserved, s.swept)
	overdue := s.unserved.until(s.swept.Add(-max(s.store.grace, time.Second)))
	history := slices.DeleteFunc(slices.Clone(view.Buckets), func(bucket *catalog.Bucket) bool { return !view.IsHistory(bucket) })
	irreplaceable := setOf(catalog.SegmentNames(history...))
	awaited := map[string]bool{}
	var broken []string
	for _, name := range overdue {
		if !irreplaceable[name] {
			broken = append(broken, name)
			continue
		}
		if !s.awaited[name] {
			s.store.log.Warn("no server holds a segment with history of the view; it is kept until one does", "view", view.Name, "segment", name)
		}
		awaited[name] = true
	}
	s.awaited = awaited
	return broken
}

// unnamed gives the segments in which neither a view's buckets nor its edition has a part.
func unnamed(view *catalog.Entry, parts []string) []string {
	named := setOf(catalog.SegmentNames(view.AllBuckets()...))
	return slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return named[part] })
}

// vet asks for an audit when someone else has uploaded a part, and fails if the catalog is behind.
func (s *Sweeper) vet(ctx context.Context, unrecorded []string) error {
	if slices.ContainsFunc(unrecorded, func(part string) bool { return !s.vetted[part] }) {
		_, err := s.store.Auditor.Audit(ctx)
		if err == nil {
			s.vetted = setOf(unrecorded)
		} else if anyNamedBy(unrecorded, s.store.catalog.ID()) {
			return fmt.Errorf("check whether the catalog is behind: %w", err)
		}
	}
	return s.store.Auditor.CheckCatalog(ctx)
}

// forgetDeletedParts keeps the catalog's records of parts from piling up.
func (s *Sweeper) forgetDeletedParts(ctx context.Context, present []string) {
	const (
		interval = 10 * time.Minute
		// slowestUpload is far longer than the controller takes over an upload, even one that was given up.
		slowestUpload = time.Hour
	)
	if s.swept.Sub(s.forgot) < interval || len(present) == 0 {
		return
	}
	s.forgot = s.swept
	if err := s.store.catalog.ForgetParts(ctx, s.view, setOf(present), timerange.At(s.swept.Add(-slowestUpload))); err != nil {
		s.store.log.Debug("cannot remove the records of deleted parts", "view", s.view, "error", err)
	}
}

// findUnserved gives those of some segments that no server holds.
func (s *Sweeper) findUnserved(ctx context.Context, view *catalog.Entry, present []string) ([]string, error) {
	if len(present) == 0 {
		return nil, nil
	}
	served, err := s.store.client.ServedSegments(ctx, view.Storage.Table)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(present), func(name string) bool { return served[name] }), nil
}

// baseServed reports whether the view's base table is whole. If not, servers are down and will bring the parts back.
func (s *Sweeper) baseServed(ctx context.Context, view *catalog.Entry) bool {
	result, err := s.store.client.Query(ctx, pinot.EmptyQuery(view.Base))
	return err == nil && result.ServersQueried > 0
}

// Tend restores a missing storage table, marks the buckets that lost a part,
// and deletes the parts that are broken, that were replaced or that a crash left.
func (s *Sweeper) Tend(ctx context.Context, lease *catalog.Lease) error {
	view := s.store.catalog.Snapshot().View(s.view)
	if view == nil {
		return catalog.ErrNotFound
	}
	if err := s.store.Auditor.CheckCatalog(ctx); err != nil {
		return err
	}
	if err := s.store.Create(ctx, view.View); err != nil {
		return err
	}
	d, err := s.inspect(ctx)
	if err == nil && len(d.discarded)+len(d.broken) > 0 {
		// Only under the lease is an unpublished part sure never to be published, so
		// only then may its grace period begin.
		err = lease.Check(ctx)
	}
	if err != nil {
		return err
	}
	s.unused.renew(d.discarded, s.swept)
	for _, bucket := range d.lost {
		s.store.log.Warn("a part of the view is missing; its bucket will be rebuilt", "view", view.Name, "bucket", bucket.Range)
		marked := *bucket // and not withdrawn, or a read by name would quietly lack its rows
		marked.Lost = true
		if err := lease.Amend(ctx, bucket, &marked); err != nil {
			return err
		}
	}
	s.deleteParts(ctx, view, append(d.broken, s.expired(ctx)...))
	return nil
}

// longestPass bounds how long parts stay for a read, which a crash may have left.
const longestPass = time.Hour

// expired lists the unused parts whose grace period is over. A stacked view or a sink may be
// reading an earlier edition, so it must have been over before any such read began.
func (s *Sweeper) expired(ctx context.Context) []string {
	if len(s.unused) == 0 {
		return nil
	}
	overdue := s.swept.Add(-max(s.store.grace, longestPass))
	reads, err := s.store.catalog.Reads(ctx, s.view)
	if err != nil {
		return s.unused.until(overdue)
	}
	s.reads.renew(reads, s.readsListed)
	s.readsListed = s.swept
	began := slices.MinFunc(append(slices.Collect(maps.Values(s.reads)), s.swept), time.Time.Compare)
	return s.unused.until(slices.MaxFunc([]time.Time{overdue, began.Add(-s.store.grace)}, time.Time.Compare))
}

func (s *Sweeper) deleteParts(ctx context.Context, view *catalog.Entry, parts []string) {
	deleted := s.deleted
	s.deleted = map[string]bool{}
	for _, name := range parts {
		if err := s.store.client.DeleteSegment(ctx, view.Storage.Table, name); err != nil {
			s.store.log.Warn("cannot delete a part; trying again later", "view", view.Name, "part", name, "error", err)
			break // it does no harm, so it must not hold up builds
		}
		if !deleted[name] { // an old release lists a deleted segment for a while
			s.store.log.Info("deleted a part that was replaced, abandoned or served by no server", "view", view.Name, "part", name)
		}
		s.deleted[name] = true
	}
}
