package pinot

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"path"
	"slices"
)

// Zxid numbers ZooKeeper's transactions, in order.
type Zxid int64

// Znode is when a znode was created and last changed.
type Znode struct {
	Created         Zxid `json:"czxid"`
	DataChanged     Zxid `json:"mzxid"`
	ChildrenChanged Zxid `json:"pzxid"`
}

func znodeRoute(operation, path string) route {
	return route{path: "/zk/" + operation, query: url.Values{"path": {path}}}
}

// Znode asks the controller about a znode. One that does not exist is HTTP 404.
func (c *Client) Znode(ctx context.Context, path string) (Znode, error) {
	var znode Znode
	err := c.get(ctx, znodeRoute("stat", path), &znode)
	return znode, err
}

// PlacementCounters move whenever a segment of one half of a table comes, goes, or changes its state on a server.
type PlacementCounters struct{ ideal, external Znode }

// PlacementCounters costs the same at any number of segments.
func (c *Client) PlacementCounters(ctx context.Context, cluster Cluster, half TableName) (PlacementCounters, error) {
	ideal, err := c.Znode(ctx, path.Join("/", cluster.Name, "IDEALSTATES", string(half)))
	if err != nil {
		return PlacementCounters{}, err
	}
	external, err := c.Znode(ctx, path.Join("/", cluster.Name, "EXTERNALVIEW", string(half)))
	return PlacementCounters{ideal, external}, err
}

// LiveBrokers names the running brokers that serve one half of a table, in order.
func (c *Client) LiveBrokers(ctx context.Context, cluster Cluster, half TableName) ([]string, error) {
	var live []string
	err := c.get(ctx, znodeRoute("ls", "/"+cluster.Name+"/LIVEINSTANCES"), &live)
	if err != nil {
		return nil, err
	}
	var view struct {
		MapFields map[TableName]map[string]string
	}
	err = c.get(ctx, znodeRoute("get", "/"+cluster.Name+"/EXTERNALVIEW/brokerResource"), &view)
	states := view.MapFields[half]
	serving := slices.DeleteFunc(slices.Sorted(maps.Keys(states)), func(broker string) bool {
		return states[broker] != "ONLINE" || !slices.Contains(live, broker)
	})
	return serving, err
}

// ZooKeeperAddress is where the controller reaches its ZooKeeper. The address may
// mean something else, or nothing, on another machine.
func (c *Client) ZooKeeperAddress(ctx context.Context) (string, error) {
	var configs struct {
		PinotConfig struct {
			Address    string `json:"pinot.zk.server"`
			OldAddress string `json:"controller.zk.str"`
		}
	}
	err := c.get(ctx, route{path: "/appconfigs"}, &configs)
	return cmp.Or(configs.PinotConfig.Address, configs.PinotConfig.OldAddress), err
}
