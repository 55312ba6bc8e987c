package plan

import (
	"context"
	"errors"
	"fmt"

	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/storage/memory"
)

// Top gives the groups that ORDER BY and LIMIT keep, of more than a Merge can hold at once.
//
// It merges one slice of the groups after another, and keeps only the best so far. A group has
// all of its states within its slice, so the result is exact. The views must be in memory: Pinot
// would have to scan their tables for each slice and send every group, which costs more than
// the original query.
type Top struct {
	Input *Merge
	// MaxGroups is the most groups that a slice may have.
	MaxGroups int
}

// firstSlice is narrow enough for a hundred million groups. It shows how many there are.
const firstSlice = merge.Hashes / 1024

// Describe gives the number of groups that are kept.
func (t *Top) Describe() []Step {
	q := t.Input.Program.Query
	detail := fmt.Sprintf("past %d groups, merge them in slices from memory and keep the first %d", t.MaxGroups, q.Offset+*q.Limit)
	return []Step{{Kind: "top", Detail: detail}}
}

// Inputs is the Merge.
func (t *Top) Inputs() []Node { return []Node{t.Input} }

// Run tries the whole Merge first, since most queries have far fewer groups than their views have
// rows. It is given the types of the Program's Typed.
func (t *Top) Run(ctx context.Context, rt Runtime, types []pinot.DataType) (*States, error) {
	end := rt.Start(t)
	states, err := t.Input.Run(ctx, rt)
	if errors.Is(err, pinot.ErrGroupsLost) {
		states, err = t.runSlices(ctx, rt, types, err)
	}
	if err != nil {
		return nil, err
	}
	end(len(states.Groups.All))
	return states, nil
}

// runSlices gives tooMany, the error of the whole Merge, if a view is not in memory or the slices take too long.
func (t *Top) runSlices(ctx context.Context, rt Runtime, types []pinot.DataType, tooMany error) (*States, error) {
	var scans []*memory.Scan
	others := &Merge{Program: t.Input.Program}
	for _, source := range t.Input.Sources {
		view, isView := source.(*ViewScan)
		if !isView {
			others.Sources = append(others.Sources, source)
			continue
		}
		scan := rt.InMemory(view)
		if scan == nil {
			return nil, tooMany
		}
		scans = append(scans, scan)
	}

	// What the views lack is read once, so that all slices see one moment of the table.
	states, err := others.Run(ctx, rt)
	if err != nil {
		return nil, err
	}
	ctx, cancel := rt.InTime(ctx)
	defer cancel()
	lacking := states.Groups
	best := t.Input.Program.NewGroups()
	best.Meter = lacking.Meter
	room := &reusedRoom{meter: lacking.Meter}
	var seen int64
	for slice := (merge.Slice{End: firstSlice}); slice.Start < merge.Hashes; slice = t.next(slice, seen) {
		groups := lacking.Take(slice)
		groups.Meter = room.reuse()
		for _, scan := range scans {
			rows, err := scan.SliceInto(ctx, slice, groups, t.MaxGroups)
			if errors.Is(err, context.DeadlineExceeded) {
				return nil, tooMany
			}
			if err != nil {
				return nil, err
			}
			states.Stats.DocsScanned += rows
		}
		seen += int64(len(groups.All))
		states.dropped += groups.Scanned()
		if err := best.KeepBest(groups, types); err != nil {
			return nil, reason.Of(err, reason.ResultUnsure)
		}
	}
	states.dropped -= best.Scanned()
	states.Groups = best
	states.FromMemory = true
	return states, nil
}

// next gives the slice after one, given the groups that were seen up to its end. It aims at two
// thirds of MaxGroups, and supposes a few more than were seen, so that chance does not overfill it.
func (t *Top) next(last merge.Slice, seen int64) merge.Slice {
	const margin = 32
	width := last.End * int64(t.MaxGroups) * 2 / 3 / (seen + margin)
	return merge.Slice{Start: last.End, End: min(last.End+max(width, 1), merge.Hashes)}
}

// reusedRoom charges a meter for the largest of some collections that are held one after another.
type reusedRoom struct {
	meter   pinot.Meter
	charged pinot.ByteSize
}

// reuse gives the meter of the next collection.
func (r *reusedRoom) reuse() pinot.Meter {
	var used pinot.ByteSize
	return func(size pinot.ByteSize) error {
		used += size
		if used <= r.charged {
			return nil
		}
		more := used - r.charged
		r.charged = used
		return r.meter.Charge(more)
	}
}
