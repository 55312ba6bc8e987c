package freshness

import (
	"context"
	"fmt"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// A server fills in the columns that a segment was written without whenever it loads the
// segment, from the schema and config of that moment. The CRC stays the same. So a bucket
// that reads such a column is reloadable: it goes stale when its segments may have been
// loaded again, which a reload, the start of a server and a move to another server all do.

func (inv *Inventory) findReloads(ctx context.Context, client *pinot.Client, cluster pinot.Cluster) error {
	jobs, err := client.ReloadJobs(ctx, inv.Table.Name)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		inv.Reloaded = max(inv.Reloaded, job.Submitted)
	}
	starts, err := client.ServerStarts(ctx, cluster)
	if err != nil {
		return err
	}
	for _, start := range starts {
		inv.Reloaded = max(inv.Reloaded, start)
	}
	inv.forgottenBefore, err = client.ReloadsForgottenBefore(ctx, cluster)
	return err
}

// hashPlace covers the servers and the tier of a segment. The hashes of several add up.
func hashPlace(segment pinot.Segment) catalog.Hash {
	return hash(fmt.Sprintln(segment.Type, segment.Name, segment.Servers, segment.Tier))
}

// LoadStamp changes whenever some of the table's segments may have been loaded again.
func (inv *Inventory) LoadStamp(segments []Segment) catalog.Hash {
	return catalog.Hash(inv.Reloaded) + placementOf(segments)
}

func placementOf(segments []Segment) (sum catalog.Hash) {
	for i := range segments {
		sum += segments[i].place
	}
	return sum
}

// inputsPlacement covers where the segments of the view's other tables are.
func (s *Status) inputsPlacement() (sum catalog.Hash) {
	if s.Inputs != nil {
		for _, inventory := range s.Inputs.Tables {
			sum += inventory.placement
		}
	}
	return sum
}

// forgottenBefore is a time before which the controller may have forgotten a reload.
func (s *Status) forgottenBefore() timerange.Instant {
	latest := s.Inventory.forgottenBefore
	if s.Inputs != nil {
		for _, inventory := range s.Inputs.Tables {
			latest = max(latest, inventory.forgottenBefore)
		}
	}
	return latest
}

// loadedAgain reports whether the bucket is reloadable, and one of its segments may have been
// loaded since it was built.
func (s *Status) loadedAgain(bucket *Bucket) bool {
	built := bucket.Fingerprint
	if built.Reloaded == nil {
		return false
	}
	moved := built.Placement != 0 && built.Placement != bucket.placement+s.inputsPlacement()
	return moved || s.reloaded() > *built.Reloaded || s.forgottenBefore() > bucket.Built
}

// noticeMoves makes stale the reloadable buckets that record no placement, as those of old
// catalogs, if their segments have moved since the previous comparison.
func (s *Status) noticeMoves(previous *Status) {
	if previous == nil {
		return
	}
	for i := range s.Compared {
		bucket := &s.Compared[i]
		if bucket.Cause != "" || bucket.Fingerprint.Reloaded == nil || bucket.Fingerprint.Placement != 0 {
			continue
		}
		for _, was := range previous.Overlapping(bucket.Range) {
			moved := was.Cause == "" && was.placement+previous.inputsPlacement() != bucket.placement+s.inputsPlacement()
			if was.ID == bucket.ID && (moved || was.Cause == Reloaded) {
				bucket.Cause = Reloaded
			}
		}
	}
}
