package rewrite

import (
	"cmp"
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
	pieces []plan.Piece
	// lacking are filters for the rows that no view gives. A row is read if it passes any.
	lacking []sql.Expr
	guards  []plan.TableGuard
	// edgesApart says that the base table is read for an edge, and for other time far from it.
	edgesApart bool
}

// assemble makes the plan: the chosen views, plus the rows that they lack.
func (q *prepared) assemble(chosen []*candidate) *plan.Plan {
	a := &assembly{query: q}
	merged := &plan.Merge{Program: q.program}
	var covered timerange.Set
	for _, c := range chosen {
		merged.Sources = append(merged.Sources, q.viewScan(c))
		a.addView(c)
		covered = covered.Union(c.ranges)
	}
	a.addRest(chosen[0], covered)
	slices.SortFunc(a.pieces, func(x, y plan.Piece) int { return cmp.Compare(x.Range.Start, y.Range.Start) })

	options := q.program.Options(q.Options.forBase())
	if len(a.lacking) > 0 {
		merged.Sources = append(merged.Sources, a.tableScan(options))
	}
	need := q.need(chosen)
	return &plan.Plan{
		Root: q.finish(merged), Table: q.name, Pieces: a.pieces, MaxGroups: q.maxGroups(), BaseOptions: options,
		Inventory: q.table.Inventory, Settings: q.table.Settings, Need: need, Checked: q.table.CheckedFor(need.Scope),
	}
}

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

func (a *assembly) tableScan(options pinot.Options) *plan.TableScan {
	q, settings := a.query, a.query.table.Settings
	source := q.program.FromRows(q.name, a.baseFilter(), q.has(quirk.RunsFilterWithGroupBy))
	legs := q.program.Legs(source, min(q.maxGroups(), settings.MaxLimit-1))
	return &plan.TableScan{Table: q.name, Legs: legs, Options: options, Zone: settings.Zone, Guards: a.guards}
}

// addView records a view's pieces, and the base rows in them that the view does not hold.
//
// An open bucket is read together with every segment that it was not built from, be that one
// which Decant does not know yet. Any other is read with the consuming segments alone.
func (a *assembly) addView(c *candidate) {
	var open []*freshness.Bucket
	var openRanges timerange.Set
	var known []string
	allOpen := c.allOpen()
	for _, bucket := range c.buckets {
		stale := bucket.State() == freshness.Stale
		// An added segment may be merged into one that Decant does not know yet.
		isOpen := !stale && (allOpen || c.newest(bucket) || len(bucket.Added) > 0)
		beside := c.Inventory.Consuming
		if isOpen {
			beside = freshness.Names(bucket.Added)
			open = append(open, bucket)
			known = append(append(known, bucket.Held...), beside...)
			openRanges = slices.AppendSeq(openRanges, c.ranges.Inside(bucket.Range))
		}
		// An upsert's new rows may replace those of a bucket that is read as it was built.
		live := len(beside) > 0 && (!stale || !c.Inventory.Table.Upsert())
		if live {
			a.lacking = append(a.lacking, sql.Apply(sql.And, c.TimeFilter(c.ranges.Within(bucket.Range)), pinot.InSegments(beside)))
		}
		for r := range c.ranges.Inside(bucket.Range) {
			a.addPiece(plan.Piece{Range: r, View: c.Name, Live: isOpen || live, Stale: stale})
		}
	}
	if len(open) > 0 {
		unknown := sql.Apply(sql.Not, pinot.InSegments(known))
		a.lacking = append(a.lacking, sql.Apply(sql.And, c.TimeFilter(timerange.NewSet(openRanges...)), unknown))
		a.guards = append(a.guards, &plan.StillServed{Proof: c.Proof(open)})
	}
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
		alike := last.View == piece.View && last.Live == piece.Live && last.Stale == piece.Stale
		if alike && last.Range.End == piece.Range.Start {
			last.Range.End = piece.Range.End
			return
		}
	}
	a.pieces = append(a.pieces, piece)
}

// addRest records the time that no view covers, and the base rows in it.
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
	var gaps timerange.Set
	ragged := false
	for _, gap := range covered.Complement() {
		asked := main.asked.Within(gap)
		for _, r := range asked {
			a.addPiece(plan.Piece{Range: r})
		}
		if len(asked) > 0 {
			gap, isEdge := a.edge(main, gap, asked)
			gaps = append(gaps, gap) // the query's own filter trims it exactly
			ragged = ragged || isEdge
		}
	}
	if len(gaps) == 0 {
		return
	}
	a.edgesApart = ragged && apart(gaps)
	if mode := a.query.program.Mode; mode.Nulls {
		timeless := sql.Apply(sql.IsNull, sql.Col(main.Time.Column.Name))
		a.lacking = append(a.lacking, timeless)
		if mode.CountsNulls && main.asked.Hull() == timerange.Always {
			// An engine that takes no column for nullable drops that test.
			a.guards = append(a.guards, &plan.NoneUnreachable{Table: main.Inventory.Table.Name, Where: timeless})
		}
	}
	a.lacking = append(a.lacking, main.TimeFilter(gaps))
}

// maxGroups keeps the states of one query's groups to a size that the broker and
// Decant can both hold.
func (q *prepared) maxGroups() int {
	const mostGroups, mostBytes = 100_000, 128 << 20
	groupBytes := 0
	for _, state := range q.program.States {
		groupBytes += state.Bytes()
	}
	return min(mostGroups, mostBytes/groupBytes)
}
