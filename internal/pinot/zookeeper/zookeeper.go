// Package zookeeper connects to a ZooKeeper ensemble, for the catalog's store
// and for watching Pinot's segments.
package zookeeper

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
)

const sessionTimeout = 10 * time.Second

// Connect takes an address of the form HOST[:PORT][,HOST[:PORT]...][/chroot].
// It fails only if the address is malformed: the connection is made, and made
// again after a loss, in the background. It is in plain text if secure is nil.
//
// The client does not apply the chroot, so put it before every path. It is ""
// or starts with a slash. The client drops events that are not read promptly,
// so they may be ignored, and a watcher should rely on its watches' own channels.
func Connect(address string, secure *tls.Config, log *slog.Logger) (conn *zk.Conn, chroot string, events <-chan zk.Event, err error) {
	return connect(address, secure, log, func(zk.Event) {})
}

// Listen is like Connect, but hands every event to hear, which must not block. It is
// called before any reply that ZooKeeper sent after the event is read.
func Listen(address string, secure *tls.Config, log *slog.Logger, hear func(zk.Event)) (conn *zk.Conn, chroot string, err error) {
	conn, chroot, _, err = connect(address, secure, log, hear)
	return conn, chroot, err
}

func connect(address string, secure *tls.Config, log *slog.Logger, hear func(zk.Event)) (conn *zk.Conn, chroot string, events <-chan zk.Event, err error) {
	servers, chroot, err := parseAddress(address)
	if err != nil {
		return nil, "", nil, fmt.Errorf("ZooKeeper address %q: %w; write it like zk1:2181,zk2:2181/pinot", address, err)
	}
	reporter := &reporter{log: log.With("zookeeper", address)}
	dialer := dialer{secure: secure, failed: reporter.warn}
	conn, events, err = zk.Connect(servers, sessionTimeout,
		zk.WithHostProvider(&rotation{}), zk.WithLogger(reporter), zk.WithLogInfo(false),
		zk.WithDialer(dialer.dial), zk.WithEventCallback(func(event zk.Event) {
			reporter.observe(event)
			hear(event)
		}))
	return conn, chroot, events, err
}

func parseAddress(address string) (servers []string, chroot string, err error) {
	hosts, dir, _ := strings.Cut(address, "/")
	for server := range strings.SplitSeq(hosts, ",") {
		server = strings.TrimSpace(server)
		if !strings.Contains(server, ":") || strings.HasSuffix(server, "]") {
			server += ":" + strconv.Itoa(zk.DefaultPort)
		}
		host, port, err := net.SplitHostPort(server)
		number, _ := strconv.Atoi(port)
		if err != nil || host == "" || number < 1 || number > 65535 {
			return nil, "", fmt.Errorf("%q is not a host and a port", server)
		}
		servers = append(servers, server)
	}
	return servers, strings.TrimSuffix(path.Clean("/"+dir), "/"), nil
}

// rotation offers the servers in turn, by name. The client's own provider
// resolves names once, so it fails if DNS does not know one yet, and loses a
// server that comes back at a new address. The client calls it from one goroutine.
type rotation struct {
	servers []string
	next    int
	tried   int // since the last success or pause
}

func (r *rotation) Init(servers []string) error {
	r.servers = servers
	return nil
}

func (r *rotation) Len() int { return len(r.servers) }

// Next asks for a pause once every server has been tried.
func (r *rotation) Next() (server string, pause bool) {
	pause = r.tried == len(r.servers)
	if pause {
		r.tried = 0
	}
	r.tried++
	r.next = (r.next + 1) % len(r.servers)
	return r.servers[r.next], pause
}

func (r *rotation) Connected() { r.tried = 0 }

// reporter logs an outage once, where the client would log every attempt.
type reporter struct {
	log    *slog.Logger
	warned atomic.Bool
}

func (r *reporter) Printf(format string, args ...any) { r.log.Debug(fmt.Sprintf(format, args...)) }

func (r *reporter) warn(err error) {
	if !r.warned.Swap(true) {
		r.log.Warn("cannot reach ZooKeeper; will keep trying", "error", err)
	}
}

func (r *reporter) observe(event zk.Event) {
	switch {
	case event.Type != zk.EventSession:
	case event.State == zk.StateHasSession:
		r.warned.Store(false)
		r.log.Info("connected to ZooKeeper", "server", event.Server)
	case event.State == zk.StateExpired:
		r.log.Warn("the ZooKeeper session expired; starting another")
	}
}
