package freshness

import (
	"encoding/json"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// EditOf says how far the servers have taken in the last edit of one of the view's tables, as far as
// it bears on the view. It does not, if the view has a bucket that was built under the same
// settings with no edit in doubt: whatever has been edited since is harmless.
func (s *Status) EditOf(inv *Inventory) pinot.Edit {
	vouches := func(bucket Bucket) bool {
		built := bucket.Fingerprint
		return bucket.Cause != SettingsChanged && built.Settings == s.settings && built.Inputs == s.inputsHash() && built.Reloaded == nil
	}
	if inv.Edit == pinot.EditApplied || slices.ContainsFunc(s.Compared, vouches) {
		return pinot.EditApplied
	}
	return inv.Edit
}

// keepStale keeps a bucket stale whose settings have changed and changed back, since the servers
// may have loaded segments in between. The previous comparison's inventory is from checked.
func (s *Status) keepStale(previous *Status, checked timerange.Instant) {
	if previous == nil {
		return
	}
	inputEdited := s.Inputs != nil && s.Problem == nil && previous.Inputs != nil && previous.Inputs.settings != s.Inputs.settings
	for i := range s.Compared {
		bucket := &s.Compared[i]
		for _, was := range previous.Overlapping(bucket.Range) {
			// Another instance may have built a bucket under settings that this one had yet to see.
			outdated := was.Cause == SettingsChanged && was.Built < checked
			if was.ID == bucket.ID && (outdated || inputEdited && was.State() == Valid) {
				bucket.Cause = SettingsChanged
			}
		}
	}
}

// hashShape covers all that the names and types of a query's columns depend on.
func (inv *Inventory) hashShape() catalog.Hash {
	shape, _ := json.Marshal(inv.Table) // it was read from JSON
	if inv.Table.HasTimestampIndex() && inv.Edit == pinot.EditPending {
		// The index changes a type only in the segments that have been given it.
		shape = fmt.Append(shape, inv.Reloaded, inv.content)
	}
	return hash(string(shape))
}
