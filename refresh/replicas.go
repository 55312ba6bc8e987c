package refresh

import (
	"context"
	"maps"
	"strconv"
	"time"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// replicaPatience is how long replicas get to load an upload, where Decant cannot see
// whether they have.
const replicaPatience = time.Minute

// loadedEverywhere describes the servers' copies of segments. The controller shows
// one replica's, so this leaves out the segments that another has yet to exchange. A
// build that read that one would keep old rows under the new fingerprint for good.
func (w *worker) loadedEverywhere(ctx context.Context, inventory *freshness.Inventory, half pinot.TableType, names []string) (map[string]pinot.Loaded, error) {
	copies, err := w.Client.LoadedSegments(ctx, inventory.Table.Name, half, names)
	if err != nil || !inventory.Table.Replicated() {
		return copies, err
	}
	cluster, err := w.Monitor.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	// All replicas are told at once, so those that are behind were told before now.
	behind, err := w.Client.SegmentsInFlux(ctx, cluster, inventory.Table.Name, half)
	if pinot.Hidden(err) {
		behind, err = uploadedAgainSince(inventory, w.Now().Add(-replicaPatience)), nil
	}
	maps.DeleteFunc(copies, func(name string, _ pinot.Loaded) bool { return behind[name] })
	return copies, err
}

func uploadedAgainSince(inventory *freshness.Inventory, since time.Time) map[string]bool {
	names := map[string]bool{}
	for _, segment := range inventory.Sealed {
		if at, err := strconv.ParseInt(segment.Refreshed, 10, 64); err == nil && timerange.Instant(at) > timerange.At(since) {
			names[segment.Name] = true
		}
	}
	return names
}
