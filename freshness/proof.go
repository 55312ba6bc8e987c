package freshness

import (
	"context"
	"slices"

	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Proof shows that the broker still serves every row that some buckets were built
// from. Whatever hides such rows, be it an upsert or a swap of segments, lowers
// their count. A hybrid table's boundary is checked too, since a move may show as
// many rows of one half as it hides of the other.
type Proof struct {
	Table pinot.TableName
	Where sql.Expr
	Rows  int64

	status  *Status
	buckets []*Bucket
}

// Proof is the proof for valid buckets.
func (s *Status) Proof(buckets []*Bucket) Proof {
	proof := Proof{Table: s.Base, status: s, buckets: buckets}
	var ranges []timerange.Range
	var held []string
	var notHeld []sql.Expr
	for _, bucket := range buckets {
		proof.Rows += bucket.SourceRows
		ranges = append(ranges, bucket.Range)
		held = append(held, bucket.Held...)
		if len(bucket.Added) > 0 { // which another of the buckets may hold
			added := sql.Apply(sql.And, s.TimeFilter(timerange.Set{bucket.Range}), pinot.InSegments(Names(bucket.Added)))
			if s.Inventory.Table.PrunesByTime() {
				// The pruner would skip all of that time's segments. It leaves alone an OR with a term that has no time.
				added = sql.Apply(sql.Or, added, pinot.NoRows)
			}
			notHeld = append(notHeld, sql.Apply(sql.Not, added))
		}
	}
	proof.Where = sql.Apply(sql.And, s.TimeFilter(timerange.NewSet(ranges...)), pinot.InSegments(held), sql.Apply(sql.And, notHeld...))
	return proof
}

// Holds runs the proof.
func (p Proof) Holds(ctx context.Context, client *pinot.Client) (bool, error) {
	holds, _, err := p.run(ctx, client)
	return holds, err
}

// run also gives the rows that it counted.
func (p Proof) run(ctx context.Context, client *pinot.Client) (holds bool, rows int64, err error) {
	rows, err = client.Count(ctx, p.Table, p.Where)
	table := p.status.Inventory.Table
	if err != nil || rows != p.Rows || !table.Hybrid() {
		return err == nil && rows == p.Rows, rows, err
	}
	boundary, err := Boundary(ctx, table, client)
	return err == nil && !p.crossedBy(boundary), rows, err
}

func (p Proof) crossedBy(boundary timerange.Range) bool {
	return slices.ContainsFunc(p.buckets, func(bucket *Bucket) bool { return p.status.crosses(boundary, bucket) })
}

// audit finds, by halving, the buckets whose proof fails.
func (s *Status) audit(ctx context.Context, client *pinot.Client, buckets []*Bucket, found losses) error {
	if len(buckets) == 0 {
		return nil
	}
	holds, rows, err := s.Proof(buckets).run(ctx, client)
	unavailable := pinot.Unavailable(err)
	if holds || err != nil && !unavailable {
		return err
	}
	if len(buckets) == 1 {
		// A segment with no server has not changed, but an upsert may have superseded its rows.
		unchanged := unavailable && buckets[0].Cause == "" && !s.Inventory.Table.Upsert()
		if !unchanged {
			found[buckets[0].ID] = rows
		}
		return nil
	}
	half := len(buckets) / 2
	if err := s.audit(ctx, client, buckets[:half], found); err != nil {
		return err
	}
	return s.audit(ctx, client, buckets[half:], found)
}
