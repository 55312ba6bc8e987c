package rewrite

import (
	"slices"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// maxListed is the most segments that a query names to read all the others. Past
// it, a stream's older buckets name the consuming segments instead, and the plan
// needs that list confirmed.
const maxListed = 2000

// assembly gathers what a plan must read of the base table, beside its views.
type assembly struct {
	query  *prepared
	chosen []*candidate
	pieces []plan.Piece
	// gaps is the time that no view covers and that the query may have rows in.
	gaps timerange.Set
	// edgesApart says that the gaps are an edge, and other time far from it.
	edgesApart bool
	// beside says that some bucket is read together with segments of the base table.
	beside bool
}

func (q *prepared) baseOptions() pinot.Options { return q.program.Options(q.Options.forBase()) }

// viewScan narrows a view's source to its ranges, where they cover only a part of a bucket.
func (q *prepared) viewScan(c *candidate) *plan.ViewScan {
	var buckets timerange.Set
	for _, bucket := range c.buckets {
		buckets = buckets.Append(bucket.Range)
	}
	source := c.source
	if len(buckets.Minus(c.ranges)) > 0 {
		source.Where = sql.Apply(sql.And, c.StoredTimeFilter(c.ranges), source.Where)
	}
	settings := q.table.Settings
	return &plan.ViewScan{
		View: c.View, Parts: c.parts, Span: buckets.Hull(), Program: q.program, Source: source, Zone: settings.Zone,
		MaxGroups: min(q.maxGroups(), settings.MaxLimit-len(c.parts)-1), // each part adds a marker row
		Options:   q.program.Options(q.Options.only(pinot.OptionMultiStage, pinot.OptionTimeout, pinot.OptionGroupLimit)),
	}
}

// tableScan reads the query's rows that pass a filter.
func (q *prepared) tableScan(filter sql.Expr, guards ...plan.TableGuard) *plan.TableScan {
	settings := q.table.Settings
	source := q.program.FromRows(q.name, filter, q.has(quirk.RunsFilterWithGroupBy))
	source.MaxValues = min(mostGroups, settings.MaxLimit-1)
	legs := q.program.Legs(source, min(q.maxGroups(), settings.MaxLimit-1))
	return &plan.TableScan{Table: q.name, Legs: legs, Options: q.baseOptions(), Zone: settings.Zone, Guards: guards}
}

// reading says which segments of the base table are read beside a bucket.
type reading struct {
	// open has every segment read that the bucket was not built from, including unknown ones.
	open bool
	// named are read in any case.
	named []string
}

func (c *candidate) reading(bucket *freshness.Bucket) reading {
	stale := bucket.State() == freshness.Stale
	switch {
	case stale && c.Inventory.Table.Upsert():
		return reading{} // new rows may replace those of a bucket that is read as it was built
	case !stale && (c.everyBucketOpen || c.newest(bucket) || len(bucket.Added) > 0):
		// An added segment may be merged into one that Decant does not know yet.
		return reading{open: true, named: freshness.Names(bucket.Added)}
	}
	return reading{named: c.Inventory.Consuming}
}

// addView records a view's pieces.
func (a *assembly) addView(c *candidate) {
	c.everyBucketOpen = c.allOpen()
	for _, bucket := range c.buckets {
		read := c.reading(bucket)
		live := read.open || len(read.named) > 0
		a.beside = a.beside || live
		for r := range c.ranges.Inside(bucket.Range) {
			a.addPiece(plan.Piece{Range: r, View: c.Name, WithNewer: live, Stale: bucket.State() == freshness.Stale})
		}
	}
}

// lacking is the scan of all the rows that the views do not give.
func (a *assembly) lacking() *plan.TableScan {
	var filters []sql.Expr // a row is read if it passes any
	var guards []plan.TableGuard
	for _, c := range a.chosen {
		beside, proof := c.besideBuckets()
		filters = append(filters, beside...)
		if proof != nil {
			guards = append(guards, proof)
		}
	}
	main := a.chosen[0]
	if inventory := main.Inventory; inventory.Table.Upsert() && inventory.Replicas() > 1 && a.query.keepsToOneReplica() {
		// A broker takes another replica when a server comes or goes.
		guards = append(guards, &plan.Unchanged{Inventory: inventory, Scope: freshness.SealedOnly})
	}
	if mode := a.query.program.Mode; mode.Nulls && len(a.gaps) > 0 {
		timeless := sql.Apply(sql.IsNull, sql.Col(main.Time.Column.Name))
		filters = append(filters, timeless)
		if mode.CountsNulls && main.asked.Hull() == timerange.Always {
			// An engine that takes no column for nullable drops that test.
			guards = append(guards, &plan.NoneUnreachable{Table: main.Inventory.Table.Name, Where: timeless})
		}
	}
	if len(a.gaps) > 0 {
		filters = append(filters, main.TimeFilter(a.gaps))
	}
	return a.query.tableScan(a.baseFilter(sql.Apply(sql.Or, filters...)), guards...)
}

// besideBuckets gives filters for the rows that a view lacks in its own ranges. If they take in unknown
// segments, it also gives the proof that none of those has replaced rows which the view holds.
func (c *candidate) besideBuckets() (filters []sql.Expr, proof *plan.StillServed) {
	var open []*freshness.Bucket
	var openRanges timerange.Set
	var known []string
	for _, bucket := range c.buckets {
		read := c.reading(bucket)
		if len(read.named) > 0 {
			filters = append(filters, sql.Apply(sql.And, c.TimeFilter(c.ranges.Within(bucket.Range)), pinot.InSegments(read.named)))
		}
		if read.open {
			open = append(open, bucket)
			known = append(append(known, bucket.Held...), read.named...)
			openRanges = slices.AppendSeq(openRanges, c.ranges.Inside(bucket.Range))
		}
	}
	if len(open) == 0 {
		return filters, nil
	}
	unknown := sql.Apply(sql.Not, pinot.InSegments(known))
	filters = append(filters, sql.Apply(sql.And, c.TimeFilter(timerange.NewSet(openRanges...)), unknown))
	return filters, &plan.StillServed{Proof: c.Proof(open)}
}

// allOpen reports whether every bucket, and not just the newest, must be read with
// the segments that Decant does not know yet. A stream's rows may be of any age,
// and so may those that an upsert replaces.
func (c *candidate) allOpen() bool {
	table := c.Inventory.Table
	if table.Upsert() || !table.Has(pinot.Realtime) {
		return table.Upsert()
	}
	held := 0
	for _, bucket := range c.buckets {
		held += len(bucket.Held) + len(bucket.Added)
	}
	if held <= maxListed {
		return true
	}
	listed := map[string]bool{} // a segment may reach into many buckets
	for _, bucket := range c.buckets {
		for _, name := range slices.Concat(bucket.Held, freshness.Names(bucket.Added)) {
			listed[name] = true
		}
		if len(listed) > maxListed {
			return false
		}
	}
	return true
}

// addPiece lengthens the last piece if the new one goes on from it in the same way.
func (a *assembly) addPiece(piece plan.Piece) {
	if len(a.pieces) > 0 {
		last := &a.pieces[len(a.pieces)-1]
		alike := last.View == piece.View && last.WithNewer == piece.WithNewer && last.Stale == piece.Stale
		if alike && last.Range.End == piece.Range.Start {
			last.Range.End = piece.Range.End
			return
		}
	}
	a.pieces = append(a.pieces, piece)
}

// addRest records the time that no view covers.
func (a *assembly) addRest(main *candidate, covered timerange.Set) {
	if !main.Inventory.Table.Has(pinot.Realtime) && main.Time != nil {
		// A gap between buckets that no segment reaches into has nothing to read.
		history := timerange.Range{Start: main.Buckets[0].Range.Start, End: main.Buckets[len(main.Buckets)-1].Range.Start}
		occupied := slices.Clone(main.Occupied.Within(history))
		// A bucket that seems to have lost all its segments may be in the middle of a swap.
		for _, bucket := range main.Overlapping(main.asked.Hull().Intersect(history)) {
			if bucket.State() == freshness.Stale {
				occupied = append(occupied, bucket.Range)
			}
		}
		covered = covered.Union(main.Time.Grain.Widen(timerange.NewSet(occupied...)...).Complement().Within(history))
	}
	ragged := false
	for _, gap := range covered.Complement() {
		asked := main.asked.Within(gap)
		for _, r := range asked {
			a.addPiece(plan.Piece{Range: r})
		}
		if len(asked) > 0 {
			gap, isEdge := a.edge(main, gap, asked)
			a.gaps = append(a.gaps, gap) // the query's own filter trims it exactly
			ragged = ragged || isEdge
		}
	}
	a.edgesApart = ragged && apart(a.gaps)
}

// mostGroups is what Pinot keeps for a segment by default.
const mostGroups = 100_000

// maxGroups keeps the states of one query's groups to a size that the broker and
// Decant can both hold.
func (q *prepared) maxGroups() int {
	const mostBytes = 128 << 20
	groupBytes := 0
	for _, state := range q.program.States {
		groupBytes += state.Bytes()
	}
	return min(mostGroups, mostBytes/groupBytes)
}
