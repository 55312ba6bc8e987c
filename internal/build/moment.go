package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// A record of an upsert table can move a key from one group to another. Two queries with such a
// record between them count the key twice or not at all. So an edition's rows must come from one
// query, or from queries between which the table took no record.

// ErrMoving says that an upsert table did not stand still for the queries that an edition needs.
var ErrMoving = pinot.Unsettled("the upsert table takes records while it is read, so a key could count twice or not at all; " +
	"pause the stream, or make the view small and simple enough for one query to give all its groups")

// errCoveredChanged says that a bucket which was left out of a read has gained or lost rows.
var errCoveredChanged = errors.New("a built bucket has changed")

// StoodStill reports whether the view's base table has taken no record since it was at a position.
// Records in segments that the status does not list count too.
func (b *Builder) StoodStill(ctx context.Context, status *freshness.Status, since catalog.Position) (bool, error) {
	records, err := b.countUnsealed(ctx, status, nil)
	return records == since.Records && status.Content() == since.Content, err
}

// countUnsealed counts the records outside the sealed segments that pass a filter, also the superseded ones.
func (b *Builder) countUnsealed(ctx context.Context, status *freshness.Status, where sql.Expr) (int64, error) {
	records, err := b.client.CountRecordsWhere(ctx, status.Base, sql.Apply(sql.And, unsealed(status), where))
	if err != nil {
		return 0, pinot.Unsettled("cannot count the new records of %s: %v", status.Base, err)
	}
	return records, nil
}

// unsealed keeps the rows of consuming segments, also of those that began after the inventory was taken.
func unsealed(status *freshness.Status) sql.Expr {
	names := freshness.Names(status.Inventory.Sealed)
	if len(names) == 0 {
		return sql.Apply(sql.Ne, pinot.SegmentName, sql.Str(""))
	}
	return sql.Apply(sql.NotIn, sql.Children(pinot.InSegments(names))...)
}

// StoreMoment gives the extras with which the view's buckets are its upsert table at one moment, or
// ErrMoving. It leaves out of the read the buckets that are Covered, for as long as they stay so.
func (b *Builder) StoreMoment(ctx context.Context, status *freshness.Status, live []*LiveBucket) ([]*catalog.Bucket, error) {
	if _, err := b.loads.awaitLoaded(ctx, status, status.Inventory.Sealed); err != nil {
		return nil, err
	}
	var covered []*catalog.Bucket
	for _, bucket := range live {
		// With several replicas, the proof of a bucket could come from another copy than the rows.
		if bucket.Covered && status.Inventory.Replicas() <= 1 {
			covered = append(covered, status.Overlapping(bucket.Range)[0].Bucket)
		}
	}
	extras, err := b.storeMomentBeside(ctx, status, covered)
	if errors.Is(err, errCoveredChanged) {
		extras, err = b.storeMomentBeside(ctx, status, nil)
	}
	if errors.Is(err, pinot.ErrGroupsLost) {
		return nil, ErrMoving
	}
	return extras, err
}

func (b *Builder) storeMomentBeside(ctx context.Context, status *freshness.Status, covered []*catalog.Bucket) ([]*catalog.Bucket, error) {
	all := &catalog.Bucket{Range: timerange.Always}
	if status.Time != nil {
		all.Range = storableBuckets(status.Bucket)
	}
	var extras []*catalog.Bucket
	err := b.attempt(ctx, status, status.Inventory.Sealed, &catalog.Bucket{}, all, func(ctx context.Context, a *attempt) error {
		m := &moment{builder: b, attempt: a, covered: covered}
		if err := m.read(ctx); err != nil {
			return err
		}
		var err error
		extras, err = m.store(ctx)
		return err
	})
	return extras, err
}

// moment is one read of all that some covered buckets lack.
type moment struct {
	builder *Builder
	attempt *attempt
	covered []*catalog.Bucket // whose sealed rows are not read

	reader *groupReader
	groups divided
}

func (m *moment) coveredTime() timerange.Set {
	var ranges []timerange.Range
	for _, bucket := range m.covered {
		ranges = append(ranges, bucket.Range)
	}
	return timerange.NewSet(ranges...)
}

// scope names no consuming segment, so that a key is found even if a commit has moved it to a new one.
func (m *moment) scope() sql.Expr {
	status := m.attempt.status
	rest := timerange.Set{m.attempt.bucket.Range}.Minus(m.coveredTime())
	if len(rest) == 0 {
		return unsealed(status)
	}
	sealed := sql.Apply(sql.And, pinot.InSegments(freshness.Names(status.Inventory.Sealed)), status.TimeFilter(rest))
	return sql.Apply(sql.Or, unsealed(status), sealed)
}

// read gets the groups, and proves that they are of one moment with the covered buckets.
func (m *moment) read(ctx context.Context) error {
	from := m.attempt.source
	from.scope = m.scope()
	if err := from.checkServed(ctx, from.segments); err != nil {
		return err
	}
	before, err := m.builder.countUnsealed(ctx, from.status, nil)
	if err != nil {
		return err
	}
	if err := m.readGroups(ctx); err != nil {
		return err
	}
	if err := m.checkOneMoment(ctx, before); err != nil {
		return err
	}
	if err := m.checkCovered(ctx); err != nil {
		return err
	}
	return from.checkServed(ctx, from.segments)
}

// readGroups asks as few queries as the release allows.
func (m *moment) readGroups(ctx context.Context) error {
	reader, err := newGroupReader(m.attempt)
	if err != nil {
		return err
	}
	m.reader = reader
	reader.inline = reader.release.Has(quirk.RunsFilterWithGroupBy)
	reader.allowForStoredSketches(ctx)
	if !reader.release.Has(quirk.GroupsByNullTest) {
		if err := reader.findNulls(ctx); err != nil {
			return err
		}
		m.groups, err = reader.readDivided(ctx)
		return err
	}
	batches, err := reader.fetchFlagged(ctx, wholeOf(reader.span))
	if err != nil {
		return err
	}
	m.groups, err = reader.divide(ctx, batches)
	return err
}

// checkOneMoment fails if the groups depend on several queries, and the table has left some count of records.
func (m *moment) checkOneMoment(ctx context.Context, before int64) error {
	status := m.attempt.status
	after, err := m.builder.countUnsealed(ctx, status, nil)
	if err != nil || after == before {
		return err
	}
	if m.reader.queries > 1 {
		return ErrMoving
	}
	// The reader found no null key, but one may have come between that search and the read.
	var nulls []sql.Expr
	for _, key := range status.NullableKeys() {
		nulls = append(nulls, sql.Apply(sql.IsNull, status.Keys[key].Expr.Expr))
	}
	if len(nulls) == 0 || m.reader.release.Has(quirk.GroupsByNullTest) {
		return nil
	}
	records, err := m.builder.countUnsealed(ctx, status, sql.Apply(sql.Or, nulls...))
	if err == nil && records > 0 {
		return ErrMoving
	}
	return err
}

// checkCovered follows the read. The live rows of sealed segments only fall, so a bucket that has
// all of them now had them at the read.
func (m *moment) checkCovered(ctx context.Context) error {
	if len(m.covered) == 0 {
		return nil
	}
	var recorded int64
	for _, bucket := range m.covered {
		if len(m.groups[bucket.Range]) > 0 {
			return errCoveredChanged
		}
		recorded += bucket.SourceRows
	}
	from := m.attempt.source
	where := sql.Apply(sql.And, from.status.TimeFilter(m.coveredTime()), pinot.InSegments(freshness.Names(from.segments)))
	rows, err := from.count(ctx, where, false)
	if err == nil && rows != recorded {
		return errCoveredChanged
	}
	return err
}

// store gives an extra for each range that was read. It keeps those of the last edition that have the same rows.
func (m *moment) store(ctx context.Context) ([]*catalog.Bucket, error) {
	status := m.attempt.status
	for _, bucket := range status.Buckets {
		isCovered := slices.ContainsFunc(m.covered, func(covered *catalog.Bucket) bool { return covered.Range == bucket.Range })
		if !isCovered && m.groups[bucket.Range] == nil {
			m.groups[bucket.Range] = nil // an empty extra hides the rows that have left
		}
	}
	var kept, fresh []*catalog.Bucket
	for r, groups := range m.groups {
		extra := &catalog.Bucket{ID: catalog.NewID(), Range: r, Built: timerange.At(m.builder.now())}
		extra.Fingerprint = status.Fingerprint(r, status.Sources(r), false)
		extra.Stamp = hashOf(fmt.Sprint(status.Quarantined, extra.Fingerprint.Segments.Checksum(), extra.Fingerprint.Settings, m.digest(groups)))
		same := slices.IndexFunc(status.Extras(), func(last *catalog.Bucket) bool { return last.Range == r && last.Stamp == extra.Stamp && !last.Lost })
		if same >= 0 {
			kept = append(kept, status.Extras()[same])
		} else {
			fresh = append(fresh, extra)
		}
	}
	if err := m.attempt.storeDivided(ctx, m.reader, m.groups, fresh); err != nil {
		return nil, err
	}
	extras := slices.Concat(kept, fresh)
	slices.SortFunc(extras, func(a, b *catalog.Bucket) int { return cmp.Compare(b.Range.Start, a.Range.Start) })
	return extras, m.attempt.checkListed(ctx, status.Inventory.Sealed)
}

// digest sums up some groups, in whatever order they come.
func (m *moment) digest(groups []*values) catalog.Hash {
	var sum catalog.Hash
	for _, v := range groups {
		text := fmt.Append(nil, v.kind, v.rows, v.spoiled, v.hidden)
		for _, cell := range m.reader.layout.row(v).Cells {
			text = cell.Value.AppendKey(text)
		}
		sum += hashOf(string(text))
	}
	return sum
}
