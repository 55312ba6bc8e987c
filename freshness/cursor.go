package freshness

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// A fingerprint says whether an input has changed. A cursor says which of its rows are new: those of
// segments that it does not list, and those of a consuming segment past the count that it had.

// Counts has the records of a table's segments, by their names.
type Counts map[string]int64

// Cursor is the place that a view which stores rows has reached in its inputs, given the counts of its tables' consuming segments.
func (s *Status) Cursor(counts map[pinot.TableName]Counts) *catalog.Cursor {
	cursor := &catalog.Cursor{Tables: map[pinot.TableName]catalog.TableCursor{}, Views: map[catalog.ID][]catalog.Part{}}
	var meaning strings.Builder
	for _, inventory := range s.Tables() {
		name := inventory.Table.Name
		cursor.Tables[name] = inventory.cursor(counts[name])
		// A reload or a restart may fill in columns, and decides anew which version of a key counts.
		fmt.Fprintln(&meaning, name, inventory.Shape, inventory.Edit, int64(inventory.Reloaded), int64(inventory.forgottenBefore))
	}
	for _, view := range s.Inputs.Views {
		cursor.Views[view.ID] = view.Parts()
	}
	for _, view := range s.Inputs.Snapshot.Upstream(s.View) {
		fmt.Fprintln(&meaning, view.ID)
	}
	cursor.Meaning = hash(meaning.String())
	for _, inventory := range s.Tables() {
		table := cursor.Tables[inventory.Table.Name]
		table.Outdated = inventory.outdated(s.Intake.Cursor, cursor.Meaning)
		cursor.Tables[inventory.Table.Name] = table
	}
	return cursor
}

// outdated lists the consuming segments that may be older than the table's last edit. An edit changes
// the meaning, so those that have begun since a cursor of the same meaning are not. The cursor may be nil.
func (inv *Inventory) outdated(last *catalog.Cursor, meaning catalog.Hash) []string {
	switch {
	case inv.Edit == pinot.EditApplied:
		return nil
	case last == nil || last.Meaning != meaning:
		return inv.Consuming
	}
	committed := func(name string) bool { return !slices.Contains(inv.Consuming, name) }
	return slices.DeleteFunc(slices.Clone(last.Tables[inv.Table.Name].Outdated), committed)
}

func (inv *Inventory) cursor(counts Counts) catalog.TableCursor {
	cursor := catalog.TableCursor{Consumed: map[string]int64{}}
	for i := range inv.Sealed {
		cursor.Sealed = append(cursor.Sealed, inv.Sealed[i].asLoaded())
	}
	slices.Sort(cursor.Sealed)
	for _, name := range inv.Consuming {
		cursor.Consumed[name] = counts[name]
	}
	return cursor
}

// asLoaded also changes when the segment moves, since a server that takes it over loads it anew.
func (s *Segment) asLoaded() catalog.Hash { return s.Hash + s.place }

// ErrRowsGone says that a table no longer has rows that a cursor covers, or has them in another form.
var ErrRowsGone = errors.New("a segment was replaced, moved, compacted or removed")

// Growth divides the rows of a table that has only grown since a cursor.
type Growth struct {
	old, added []string // whole segments
	// grown has the segments that have both kinds, with the number of their old rows, and still those that have not grown.
	grown, still Counts
}

// Since tells which rows a table has gained between two of its cursors, of which the later is of this inventory.
func (inv *Inventory) Since(last, now catalog.TableCursor) (Growth, error) {
	g := Growth{grown: Counts{}, still: Counts{}}
	compacts := inv.Table.Sets("enableCommitTimeCompaction")
	sorts := inv.Table.Sets("sorted")
	unseen := maps.Clone(last.Consumed)
	for i := range inv.Sealed {
		segment := &inv.Sealed[i]
		consumed, wasConsuming := last.Consumed[segment.Name]
		delete(unseen, segment.Name)
		outdated := slices.Contains(last.Outdated, segment.Name) // so its commit may have sorted or compacted it
		// In each case, versions of a key that the view reflects may have been dropped.
		thinned := segment.Type == pinot.Realtime && (compacts || segment.Refreshed != "" || outdated && inv.Table.Upsert())
		switch {
		case last.Sealed.Has(segment.asLoaded()):
			g.old = append(g.old, segment.Name)
		case thinned || segment.Rows < consumed:
			return g, ErrRowsGone
		case wasConsuming && !sorts && !outdated:
			g.split(segment.Name, consumed, segment.Rows)
		case segment.Rows > 0:
			g.added = append(g.added, segment.Name)
		}
	}
	for name, count := range now.Consumed {
		delete(unseen, name)
		if count < last.Consumed[name] {
			return g, pinot.Unsettled("segment %s has %d records, and had %d", name, count, last.Consumed[name])
		}
		g.split(name, last.Consumed[name], count)
	}
	if len(g.old) < len(last.Sealed) || len(unseen) > 0 {
		return g, ErrRowsGone
	}
	return g, nil
}

func (g *Growth) split(segment string, old, all int64) {
	if all > old {
		g.grown[segment] = old
	} else {
		g.still[segment] = old
	}
}

// Any reports whether there is a new row.
func (g Growth) Any() bool { return len(g.added)+len(g.grown) > 0 }

// New keeps the new rows, and maybe some that came after the later cursor.
func (g Growth) New() sql.Expr { return inRows(g.added, sql.Ge, g.grown) }

// Old keeps the rows that the earlier cursor covers, or some of them.
func (g Growth) Old() sql.Expr {
	return sql.Apply(sql.Or, inRows(g.old, sql.Lt, g.grown), inRows(nil, sql.Lt, g.still))
}

// Covered keeps the rows that a cursor of this inventory covers.
func (inv *Inventory) Covered(cursor catalog.TableCursor) sql.Expr {
	return inRows(Names(inv.Sealed), sql.Lt, cursor.Consumed)
}

// Beyond keeps all the rows that a cursor of this inventory does not cover, also those of segments that it does not list yet.
func (inv *Inventory) Beyond(cursor catalog.TableCursor) sql.Expr {
	listed := append(Names(inv.Sealed), inv.Consuming...)
	return sql.Apply(sql.Or, sql.Apply(sql.Not, pinot.InSegments(listed)), inRows(nil, sql.Ge, cursor.Consumed))
}

// KeepsPositions reports whether each row of some segments, which were consuming after a cursor, is still at its one $docId.
func (inv *Inventory) KeepsPositions(segments []string, cursor catalog.TableCursor) bool {
	moves := inv.Table.Sets("sorted") || inv.Table.Sets("enableCommitTimeCompaction") || inv.Table.ServesTwoCopies()
	return !slices.ContainsFunc(segments, func(name string) bool {
		return (moves || slices.Contains(cursor.Outdated, name)) && inv.commits(name)
	})
}

// commits reports whether a segment's commit has begun. With pauseless ingestion it is still listed as consuming then, beside its successor.
func (inv *Inventory) commits(name string) bool {
	partition, sequence, _ := pinot.StreamPlace(name)
	succeeds := func(other string) bool {
		otherPartition, otherSequence, _ := pinot.StreamPlace(other)
		return otherPartition == partition && otherSequence > sequence
	}
	return !slices.Contains(inv.Consuming, name) || slices.ContainsFunc(inv.Consuming, succeeds)
}

// inRows keeps some whole segments, and the rows of others on one side of a position.
func inRows(whole []string, side sql.Operator, positions Counts) sql.Expr {
	filter := pinot.InSegments(whole)
	for _, name := range slices.Sorted(maps.Keys(positions)) {
		part := sql.Apply(sql.And, pinot.InSegments([]string{name}), sql.Apply(side, pinot.DocID, sql.Int(positions[name])))
		filter = sql.Apply(sql.Or, filter, part)
	}
	return filter
}

// Continues reports whether a later inventory differs from this one only by what its stream has consumed and committed.
func (inv *Inventory) Continues(later *Inventory) bool {
	if later == nil || later.Table == nil || later.Shape != inv.Shape || later.Reloaded != inv.Reloaded {
		return false
	}
	uploads := map[string]string{}
	for i := range inv.Sealed {
		uploads[inv.Sealed[i].Name] = inv.Sealed[i].Refreshed
	}
	for i := range later.Sealed {
		segment := &later.Sealed[i]
		refreshed, known := uploads[segment.Name]
		if segment.Refreshed != refreshed || !known && segment.Type != pinot.Realtime {
			return false
		}
	}
	_, err := later.Since(inv.cursor(nil), later.cursor(nil))
	return err == nil
}

// Lists reports whether the table has a segment.
func (inv *Inventory) Lists(name string) bool {
	_, sealed := slices.BinarySearchFunc(inv.Sealed, name, func(s Segment, name string) int { return strings.Compare(s.Name, name) })
	return sealed || slices.Contains(inv.Consuming, name)
}

// KeepsAllSegments reports whether a table has every segment that its stream has ever had, and no other.
// The sequence of each partition counts from zero.
func (inv *Inventory) KeepsAllSegments() bool {
	counts, highest := map[string]int{}, map[string]int{}
	for _, name := range append(Names(inv.Sealed), inv.Consuming...) {
		partition, sequence, ok := pinot.StreamPlace(name)
		if !ok {
			return false
		}
		counts[partition]++
		highest[partition] = max(highest[partition], sequence+1)
	}
	return maps.Equal(counts, highest)
}
