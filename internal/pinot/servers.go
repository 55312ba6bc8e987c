package pinot

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"decant/internal/timerange"
)

// ServerID is a server's name in the cluster.
type ServerID string

// ServerStarts gives the live servers, and when each joined the cluster. A server loads all
// its segments then. It gives none where the controller hides its ZooKeeper.
func (c *Client) ServerStarts(ctx context.Context, cluster Cluster) (map[ServerID]timerange.Instant, error) {
	var instances map[string]struct{ Ctime timerange.Instant }
	err := c.get(ctx, route{path: "/zk/lsl", query: url.Values{"path": {"/" + cluster.Name + "/LIVEINSTANCES"}}}, &instances)
	if Hidden(err) {
		return nil, nil
	}
	starts := map[ServerID]timerange.Instant{}
	for name, stat := range instances {
		// Only the other roles must have a prefix.
		role, _, _ := strings.Cut(name, "_")
		if role != "Controller" && role != "Broker" && role != "Minion" {
			starts[ServerID(name)] = stat.Ctime
		}
	}
	return starts, err
}

// ServerCRCs asks one server for the CRCs of its copies of a table's segments. No route of
// the controller shows a chosen replica's. Like the controller, Decant sends no credentials.
func (c *Client) ServerCRCs(ctx context.Context, cluster Cluster, server ServerID, table TableName, t TableType) (map[string]string, error) {
	address, err := c.adminURL(ctx, cluster, server)
	if err != nil {
		return nil, err
	}
	request, err := c.As(nil).newRequest(ctx, http.MethodGet, table.With(t).route("/tables/", "/segments/crc", nil), "", nil)
	if err != nil {
		return nil, err
	}
	var crcs map[string]string
	response, err := c.transport.RoundTrip(addressed(request, address))
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		err = readReply(response, &crcs)
	}
	if err != nil {
		return nil, fmt.Errorf("ask server %s at %v: %w", server, address, err)
	}
	return crcs, nil
}

// adminURL is where the controller reaches a server.
func (c *Client) adminURL(ctx context.Context, cluster Cluster, server ServerID) (*url.URL, error) {
	var instance struct {
		HostName  string
		AdminPort int
	}
	if err := c.get(ctx, route{path: "/instances/" + url.PathEscape(string(server))}, &instance); err != nil {
		return nil, err
	}
	host := strings.TrimPrefix(instance.HostName, "Server_")
	if instance.AdminPort > 0 {
		return &url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(instance.AdminPort))}, nil
	}
	// Only ZooKeeper has the port of a server that speaks nothing but TLS.
	var znode struct {
		SimpleFields struct{ AdminHTTPSPort string }
	}
	path := "/" + cluster.Name + "/CONFIGS/PARTICIPANT/" + string(server)
	if err := c.get(ctx, route{path: "/zk/get", query: url.Values{"path": {path}}}, &znode); err != nil {
		return nil, err
	}
	if znode.SimpleFields.AdminHTTPSPort == "" {
		return nil, fmt.Errorf("server %s names no admin port", server)
	}
	return &url.URL{Scheme: "https", Host: net.JoinHostPort(host, znode.SimpleFields.AdminHTTPSPort)}, nil
}
