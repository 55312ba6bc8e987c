package rewrite

import (
	"slices"
	"sync"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// edgeSteps are the lengths that an edge is cut into, longest first. An edge moves with the clock, so
// all but the step that holds its end stay the same from one query to the next.
var edgeSteps = []timerange.Span{timerange.Hour, 5 * 60 * timerange.Second, 20 * timerange.Second}

const (
	// maxInstantRows is about the most base rows that are kept by instant in one extract.
	maxInstantRows = 30_000
	// maxEdgeExtracts is enough for a day at each end of a range.
	maxEdgeExtracts = 100
	// minTailAge is the least staleness for which it pays to read a tail in the background.
	minTailAge = 200 * time.Millisecond
)

// recall plans what the views lack as far as possible from extracts, or gives nil if it cannot. They are
// of the last view that was chosen, which has the finest grain if it was chosen for the edges.
func (a *assembly) recall(covered timerange.Set) *plan.Recall {
	q, finest := a.query, a.chosen[len(a.chosen)-1]
	if !a.mayRecall(finest) {
		return nil
	}
	node := &plan.Recall{
		Inventory: q.table.Inventory, View: finest.View, Program: q.program, Source: finest.source,
		Cuts: q.timing(finest.Time.Column).cuts, MaxGroups: q.maxGroups(), Zone: q.table.Settings.Zone,
		Otherwise: sync.OnceValue(a.lacking),
	}

	// A range that ends now is cut after the last sealed row, and no rows need to be kept apart for that.
	cuts := slices.DeleteFunc(slices.Clone(node.Cuts), func(cut timerange.Range) bool { return cut.Start >= finest.Occupied.Hull().End })

	// Sealed segments that no bucket or extract accounts for are read by time.
	var unheld timerange.Set
	for _, gap := range finest.asked.Minus(covered) {
		rest := timerange.Set{gap}
		buckets := finest.Overlapping(gap)
		for i := range buckets {
			edge := gap.Intersect(buckets[i].Range)
			if extracts := cutEdge(&buckets[i], edge, cuts, covered); extracts != nil {
				node.Edges = append(node.Edges, extracts...)
				rest = rest.Minus(timerange.Set{edge})
			}
		}
		for _, r := range rest {
			if len(finest.Occupied.Within(r)) > 0 || len(finest.Overlapping(r)) > 0 {
				unheld = append(unheld, r)
			}
		}
	}
	if len(node.Edges) > maxEdgeExtracts || overlap(node.Edges, unheld) {
		return nil
	}
	var sealed []sql.Expr
	if len(unheld) > 0 {
		sealed = append(sealed, finest.TimeFilter(unheld))
	}
	return a.withRest(node, sealed)
}

// withRest completes a node with the scan of some sealed rows and of the consuming segments.
func (a *assembly) withRest(node *plan.Recall, sealed []sql.Expr) *plan.Recall {
	q := a.query
	if !node.Inventory.Table.Has(pinot.Realtime) {
		if len(sealed) > 0 {
			return nil // the table is being refreshed, and one scan serves as well as another
		}
		return node
	}
	rest := sql.Apply(sql.Or, append(sealed, pinot.InSegments(node.Inventory.Consuming))...)
	node.Rest = q.tableScan(sql.Apply(sql.And, q.program.Query.Filter, rest), &plan.Unchanged{Inventory: node.Inventory})
	if allowed, _ := q.Options.maxStaleness(); allowed >= minTailAge && len(sealed) == 0 {
		node.Tail = &plan.Extract{}
		node.TailSince = q.Now.Add(-min(allowed, freshness.MaxAge))
	}
	return node
}

// mayRecall reports whether the rows of sealed segments stay as they are, and extracts of a view can hold them.
func (a *assembly) mayRecall(view *candidate) bool {
	q := a.query
	if view.Time == nil || view.Time.Key < 0 || q.table.Inventory.Table.Upsert() || q.program.Mode.Nulls || q.program.Query.Selection {
		return false
	}
	if view.NullHandling {
		return false // its extracts would leave out the rows whose time is null
	}
	// An added segment cannot be read by its name: a broker may still serve the ones that it replaced.
	hasAdded := func(bucket *freshness.Bucket) bool { return len(bucket.Added) > 0 }
	for _, c := range a.chosen {
		if slices.ContainsFunc(c.buckets, hasAdded) {
			return false
		}
	}
	column := view.Time.Column
	wholeMillis := column.Pattern != "" || time.Duration(column.Unit) >= time.Millisecond
	hasBytes := slices.ContainsFunc(view.Keys, func(key catalog.Key) bool { return key.Type == pinot.Bytes })
	stale := slices.ContainsFunc(a.pieces, func(piece plan.Piece) bool { return piece.Stale })
	return wholeMillis && !hasBytes && !stale
}

// cutEdge gives the extracts that hold the rows of an edge in a bucket, or nil if there can be none. They
// may hold more than the edge, which the query's own filter drops, but nothing that a view gives.
func cutEdge(bucket *freshness.Bucket, edge timerange.Range, cuts []timerange.Range, covered timerange.Set) []plan.Extract {
	if bucket.State() != freshness.Valid || len(bucket.Added) > 0 || edge.Length() > float64(timerange.Day) {
		return nil
	}
	free := timerange.Set{bucket.Range}.Minus(covered)
	room := free[slices.IndexFunc(free, edge.Overlaps)]
	rowsPerMilli := float64(bucket.SourceRows) / bucket.Range.Length()

	var extracts []plan.Extract
	var divide func(r timerange.Range, steps []timerange.Span)
	divide = func(r timerange.Range, steps []timerange.Span) {
		for step := range (timerange.Grain{Width: steps[0]}).Steps(r) {
			step = step.Intersect(room)
			cut := slices.ContainsFunc(cuts, func(cut timerange.Range) bool { return step.Start < cut.End && cut.Start < step.End })
			if cut && len(steps) > 1 && rowsPerMilli*step.Length() > maxInstantRows {
				divide(step.Intersect(edge), steps[1:])
			} else {
				extracts = append(extracts, plan.Extract{Bucket: bucket, Range: step, ByInstant: cut})
			}
		}
	}
	divide(edge, edgeSteps)
	return extracts
}

// overlap reports whether a row could be in two extracts, or in one and in some other time. That
// happens if a query asks for two ranges within one step.
func overlap(extracts []plan.Extract, other timerange.Set) bool {
	taken := other
	for _, extract := range extracts {
		if len(taken.Within(extract.Range)) > 0 {
			return true
		}
		taken = taken.Union(timerange.Set{extract.Range})
	}
	return false
}
