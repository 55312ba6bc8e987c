package rewrite

import (
	"cmp"
	"slices"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// maxListed is the most segments that a query names to read all the others. Past
// it, a stream's older buckets name the consuming segments instead, and the plan
// needs that list confirmed.
const maxListed = 2000

// plan writes the queries for the chosen views and for the rest of the time.
func (q *prepared) plan(chosen []*candidate) *Plan {
	program, settings := q.program, q.table.Settings
	p := &Plan{
		Table: q.name, Program: program, Inventory: q.table.Inventory, Settings: settings,
		ViewOptions: program.Options(q.Options.only(pinot.OptionMultiStage, pinot.OptionTimeout, pinot.OptionGroupLimit)),
		BaseOptions: program.Options(q.Options.forBase()), MaxGroups: q.maxGroups(),
	}
	p.Need = q.need(chosen)
	p.Checked = q.table.CheckedFor(p.Need.Scope)
	var covered timerange.Set
	var fromBase []sql.Expr
	for _, c := range chosen {
		p.Views, covered = append(p.Views, c.viewRead()), covered.Union(c.ranges)
		fromBase = append(fromBase, p.addView(c)...)
	}
	fromBase = append(fromBase, p.addRest(chosen[0], covered)...)
	if len(fromBase) > 0 {
		source := program.FromRows(q.name, p.baseFilter(fromBase), settings.Release.AtLeast(1, 2))
		p.BaseLegs = program.Legs(source, min(p.MaxGroups, settings.MaxLimit-1))
	}
	slices.SortFunc(p.Pieces, func(a, b Piece) int { return cmp.Compare(a.Range.Start, b.Range.Start) })
	q.addProbes(p)
	return p
}

// addView records a view's pieces, and gives filters for the base rows in them
// that the view does not hold.
func (p *Plan) addView(c *candidate) (fromBase []sql.Expr) {
	var open []*freshness.Bucket
	var openRanges timerange.Set
	var known []string
	allOpen := c.allOpen()
	for _, bucket := range c.buckets {
		stale := bucket.State() == freshness.Stale
		// An added segment may be merged into one that Decant does not know yet.
		isOpen := !stale && (allOpen || c.newest(bucket) || len(bucket.Added) > 0)
		added := freshness.Names(bucket.Added)
		if isOpen {
			open, known = append(open, bucket), append(append(known, bucket.Held...), added...)
			openRanges = slices.AppendSeq(openRanges, c.ranges.Inside(bucket.Range))
		} else {
			added = c.Inventory.Consuming
		}
		// An upsert's new rows may replace those of a bucket that is read as it was built.
		live := len(added) > 0 && (!stale || !c.Inventory.Table.Upsert())
		if live {
			fromBase = append(fromBase, sql.Apply(sql.And, c.TimeFilter(c.ranges.Within(bucket.Range)), pinot.InSegments(added)))
		}
		for r := range c.ranges.Inside(bucket.Range) {
			p.addPiece(Piece{Range: r, View: c.Name, Live: isOpen || live, Stale: stale})
		}
	}
	if len(open) > 0 {
		unknown := sql.Apply(sql.Not, pinot.InSegments(known))
		fromBase = append(fromBase, sql.Apply(sql.And, c.TimeFilter(timerange.NewSet(openRanges...)), unknown))
		// An unknown segment may have taken the place of rows that the view holds.
		p.Proofs = append(p.Proofs, c.Proof(open))
	}
	return fromBase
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

func (p *Plan) addPiece(piece Piece) {
	if len(p.Pieces) > 0 {
		last := &p.Pieces[len(p.Pieces)-1]
		joined := piece
		if joined.Range = last.Range; joined == *last && last.Range.End == piece.Range.Start {
			last.Range.End = piece.Range.End
			return
		}
	}
	p.Pieces = append(p.Pieces, piece)
}

// addRest records the time that no view covers, and gives filters for its rows.
func (p *Plan) addRest(main *candidate, covered timerange.Set) (fromBase []sql.Expr) {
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
			p.addPiece(Piece{Range: r})
		}
		if len(asked) > 0 {
			edge, ok := p.edge(main, gap, asked)
			gaps, ragged = append(gaps, edge), ragged || ok // the query's own filter trims it exactly
		}
	}
	if len(gaps) == 0 {
		return nil
	}
	p.edgesApart = ragged && apart(gaps)
	if p.Program.Mode.Nulls {
		timeless := sql.Apply(sql.IsNull, sql.Col(main.Time.Column.Name))
		fromBase = append(fromBase, timeless)
		if p.Program.Mode.CountsNulls && main.asked.Hull() == timerange.Always {
			p.Unreachable = timeless // an engine that takes no column for nullable drops that test
		}
	}
	return append(fromBase, main.TimeFilter(gaps))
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
