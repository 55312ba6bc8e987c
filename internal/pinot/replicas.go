package pinot

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Hidden reports whether err says that the controller does not show its ZooKeeper.
func Hidden(err error) bool { return Denied(err) || HasStatus(err, http.StatusNotFound) }

// Dimension reports whether every server of the table's tenant keeps all of it, for lookups.
func (t *Table) Dimension() bool {
	return slices.ContainsFunc(t.Settings, func(s TableSetting) bool { return s.Path == "isDimTable" })
}

// ReplicaState is the state of a segment on one server.
type ReplicaState string

// The states that Decant tells apart.
const (
	ReplicaOnline ReplicaState = "ONLINE"
	// ReplicaOffline is that of a segment that the server is loading, or was told to switch off.
	ReplicaOffline ReplicaState = "OFFLINE"
	ReplicaFailed  ReplicaState = "ERROR"
)

// Placement gives, for each segment's name, its state on each server.
type Placement map[string]map[ServerID]ReplicaState

// IdealState is where the controller wants the segments of one half of a table.
func (c *Client) IdealState(ctx context.Context, table TableName, t TableType) (Placement, error) {
	return c.placement(ctx, table, t, "/idealstate")
}

// ExternalView is where live servers have the segments of one half of a table.
func (c *Client) ExternalView(ctx context.Context, table TableName, t TableType) (Placement, error) {
	return c.placement(ctx, table, t, "/externalview")
}

func (c *Client) placement(ctx context.Context, table TableName, t TableType, suffix string) (Placement, error) {
	var halves map[TableType]Placement
	err := c.get(ctx, table.route("/tables/", suffix, url.Values{"tableType": {string(t)}}), &halves)
	return halves[t], err
}

// ServedSegments gives the OFFLINE segments that a server holds, is loading, or was
// told to switch off. Nothing brings the others back but a person or a restart.
func (c *Client) ServedSegments(ctx context.Context, table TableName) (map[string]bool, error) {
	states, err := c.ExternalView(ctx, table, Offline)
	served := map[string]bool{}
	for segment, replicas := range states {
		for _, state := range replicas {
			served[segment] = served[segment] || state != ReplicaFailed
		}
	}
	return served, err
}

// Order is something that a server was told to do to a table, and has not finished.
type Order struct {
	Server  ServerID
	Segment string // may be empty if the order is a reload
	Kind    OrderKind
}

// OrderKind says what an Order asks for.
type OrderKind int

// The kinds.
const (
	// OrderLoad is for a segment that the server does not hold.
	OrderLoad OrderKind = iota
	// OrderChange is to replace, seal or drop a segment. Meanwhile the server answers from it as it was.
	OrderChange
	OrderReload
)

// Backlog lists the orders about one half of a table that some servers have yet to finish.
// An order is a message in ZooKeeper, which stays until the server has acted on it.
func (c *Client) Backlog(ctx context.Context, cluster Cluster, table TableName, t TableType, servers []ServerID) ([]Order, error) {
	var mu sync.Mutex
	var orders []Order
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for _, server := range servers {
		group.Go(func() error {
			var messages []struct{ SimpleFields map[string]string }
			path := "/" + cluster.Name + "/INSTANCES/" + string(server) + "/MESSAGES"
			err := c.get(ctx, route{path: "/zk/getChildren", query: url.Values{"path": {path}}}, &messages)
			mu.Lock()
			defer mu.Unlock()
			for _, message := range messages {
				if message.SimpleFields["RESOURCE_NAME"] == string(table.With(t)) {
					orders = append(orders, readOrder(server, message.SimpleFields))
				}
			}
			return err
		})
	}
	err := group.Wait()
	return orders, err
}

func readOrder(server ServerID, fields map[string]string) Order {
	order := Order{Server: server, Segment: fields["PARTITION_NAME"], Kind: OrderChange}
	switch {
	case fields["MSG_SUBTYPE"] == "RELOAD_SEGMENT":
		order.Kind = OrderReload
	case fields["FROM_STATE"] == string(ReplicaOffline):
		order.Kind = OrderLoad
	}
	return order
}
