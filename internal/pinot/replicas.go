package pinot

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
)

// Replicated reports whether any of the table's segments is held by several servers.
func (t *Table) Replicated() bool {
	return slices.ContainsFunc(t.Configs, func(c TableConfig) bool { return (&Table{Configs: []TableConfig{c}}).Replicas() > 1 })
}

// Hidden reports whether err says that the controller does not show its ZooKeeper.
func Hidden(err error) bool { return Denied(err) || HasStatus(err, http.StatusNotFound) }

// replicaStates gives each segment's state on each live server.
func (c *Client) replicaStates(ctx context.Context, table TableName, t TableType) (map[string]map[string]string, error) {
	var halves map[TableType]map[string]map[string]string
	err := c.get(ctx, table.route("/tables/", "/externalview", url.Values{"tableType": {string(t)}}), &halves)
	return halves[t], err
}

// ServedSegments gives the OFFLINE segments that a server holds, is loading, or was
// told to switch off. Nothing brings the others back but a person or a restart.
func (c *Client) ServedSegments(ctx context.Context, table TableName) (map[string]bool, error) {
	states, err := c.replicaStates(ctx, table, Offline)
	served := map[string]bool{}
	for segment, replicas := range states {
		for _, state := range replicas {
			served[segment] = served[segment] || state != "ERROR"
		}
	}
	return served, err
}

// SegmentsInFlux gives the segments that a live server was told to replace, seal or
// drop, and still answers queries from as they were.
func (c *Client) SegmentsInFlux(ctx context.Context, cluster Cluster, table TableName, t TableType) (map[string]bool, error) {
	states, err := c.replicaStates(ctx, table, t)
	if err != nil {
		return nil, err
	}
	servers := map[string]string{}
	for _, replicas := range states {
		maps.Copy(servers, replicas)
	}
	inFlux := map[string]bool{}
	for server := range servers {
		// A message stays until the server has acted on it.
		var messages []struct{ SimpleFields map[string]string }
		path := "/" + cluster.Name + "/INSTANCES/" + server + "/MESSAGES"
		if err := c.get(ctx, route{path: "/zk/getChildren", query: url.Values{"path": {path}}}, &messages); err != nil {
			return nil, err
		}
		for _, message := range messages {
			if fields := message.SimpleFields; fields["RESOURCE_NAME"] == string(table.With(t)) && fields["FROM_STATE"] != "OFFLINE" {
				inFlux[fields["PARTITION_NAME"]] = true
			}
		}
	}
	return inFlux, nil
}
