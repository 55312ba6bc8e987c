package build

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/timerange"
)

// replicaCheck finds the segments that a replica answers from an older copy of. The controller
// describes one replica, and the broker may read any. A build that read an old copy would keep
// its rows under the new fingerprint for good.
type replicaCheck struct {
	client    *pinot.Client
	cluster   pinot.Cluster
	inventory *freshness.Inventory
	half      half
	behind    map[string]error // takes the findings, by the segments' names
}

func (c replicaCheck) run(ctx context.Context) error {
	if err := c.checkUploadedAgain(ctx); err != nil {
		return err
	}
	return c.checkOrders(ctx)
}

// checkOrders finds the replicas that have yet to seal a segment or exchange it.
func (c replicaCheck) checkOrders(ctx context.Context) error {
	replicated := slices.DeleteFunc(slices.Clone(c.half.segments), func(s freshness.Segment) bool { return len(s.Servers) < 2 })
	orders, err := c.client.Backlog(ctx, c.cluster, c.inventory.Table.Name, c.half.kind, serversOf(replicated))
	if err != nil && !pinot.Hidden(err) { // the CRCs and the counts of rows must then do
		return pinot.Unsettled("cannot read the servers' messages: %v", err)
	}
	for _, order := range orders {
		if order.Kind == pinot.OrderChange && c.behind[order.Segment] == nil {
			c.behind[order.Segment] = pinot.Unsettled("server %s has not loaded segment %s yet", order.Server, order.Segment)
		}
	}
	return nil
}

// checkUploadedAgain compares each replica's CRC with the record, for the segments that had
// other rows before. A replica that fails to load an upload keeps those, and nothing else shows it.
func (c replicaCheck) checkUploadedAgain(ctx context.Context) error {
	doubted := slices.DeleteFunc(slices.Clone(c.half.segments), func(s freshness.Segment) bool {
		shownByController := len(s.Servers) == 1 && c.cluster.Release.Has(quirk.DescribesChosenSegments)
		return s.Refreshed == "" || shownByController
	})
	if len(doubted) == 0 {
		return nil
	}
	states, err := c.client.ExternalView(ctx, c.inventory.Table.Name, c.half.kind)
	if err != nil {
		return pinot.Unsettled("cannot find the segments' replicas: %v", err)
	}
	starts, err := c.client.ServerStarts(ctx, c.cluster)
	if err != nil {
		return pinot.Unsettled("cannot list the servers: %v", err)
	}
	byServer := map[pinot.ServerID][]freshness.Segment{}
	for _, segment := range doubted {
		for server, state := range states[segment.Name] {
			if state == pinot.ReplicaOnline && !uploadedBefore(segment, starts[server]) {
				byServer[server] = append(byServer[server], segment)
			}
		}
	}
	for server, segments := range byServer {
		c.compareCRCs(ctx, server, segments)
	}
	return nil
}

// uploadedBefore reports whether a segment was last uploaded before a server started, which
// then loaded the recorded copy or none. The two times are from different clocks.
func uploadedBefore(segment freshness.Segment, start timerange.Instant) bool {
	const clockError = timerange.Instant(time.Minute / time.Millisecond)
	uploaded, err := strconv.ParseInt(segment.Refreshed, 10, 64)
	return err == nil && timerange.Instant(uploaded)+clockError < start
}

func (c replicaCheck) compareCRCs(ctx context.Context, server pinot.ServerID, segments []freshness.Segment) {
	crcs, err := c.askCRCs(ctx, server, segments)
	for _, segment := range segments {
		switch {
		case err != nil:
			c.behind[segment.Name] = fmt.Errorf("segment %s was uploaded again, and only its servers can show that they have the new rows; "+
				"let Decant reach their admin ports: %w", segment.Name, err)
		case crcs[segment.Name] != segment.CRC:
			c.behind[segment.Name] = pinot.Unsettled("server %s has an older copy of segment %s; if that lasts, reload the segment", server, segment.Name)
		}
	}
}

// askCRCs falls back on the controller if the server is out of reach and holds the only copies.
func (c replicaCheck) askCRCs(ctx context.Context, server pinot.ServerID, segments []freshness.Segment) (map[string]string, error) {
	crcs, err := c.client.ServerCRCs(ctx, c.cluster, server, c.inventory.Table.Name, c.half.kind)
	if err != nil && len(serversOf(segments)) == 1 {
		return c.client.AnyCRCs(ctx, c.inventory.Table.Name, c.half.kind)
	}
	return crcs, err
}

// serversOf lists the servers that some segments are assigned to.
func serversOf(segments []freshness.Segment) []pinot.ServerID {
	var servers []pinot.ServerID
	for _, segment := range segments {
		servers = append(servers, segment.Servers...)
	}
	slices.Sort(servers)
	return slices.Compact(servers)
}
