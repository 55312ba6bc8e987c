package zookeeper

import (
	"errors"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
)

func TestParseAddress(t *testing.T) {
	for address, want := range map[string]string{
		"zk":                  "zk:2181",
		"zk:1/":               "zk:1",
		"a:1, b/pinot//prod/": "a:1 b:2181 /pinot/prod",
		"[::1],[::1]:2/pinot": "[::1]:2181 [::1]:2 /pinot",
	} {
		servers, chroot, err := parseAddress(address)
		if got := strings.TrimSpace(strings.Join(servers, " ") + " " + chroot); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", address, got, err, want)
		}
	}
	for _, address := range []string{"", "/pinot", "a,,b", "a:port", "a:70000", "zk://a:2181"} {
		if _, _, err := parseAddress(address); err == nil {
			t.Errorf("%q was accepted", address)
		}
	}
}

func TestRotationPausesAfterTryingEveryServer(t *testing.T) {
	r := rotation{servers: []string{"a", "b"}}
	r.Next()
	r.Connected()
	var got []string
	for range 5 {
		server, pause := r.Next()
		if pause {
			got = append(got, "pause")
		}
		got = append(got, server)
	}
	if want := strings.Fields("a b pause a b pause a"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestConnectWhileZooKeeperIsDown(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	var log strings.Builder
	conn, _, events, err := Connect(listener.Addr().String(), nil, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if _, _, err := conn.Get("/"); !errors.Is(err, zk.ErrNoServer) {
			t.Errorf("got error %v, want ErrNoServer", err)
		}
	}
	conn.Close()
	for open := true; open; {
		_, open = <-events
	}
	if got := strings.Count(log.String(), "cannot reach ZooKeeper"); got != 1 {
		t.Errorf("the outage was logged %d times, want once:\n%s", got, &log)
	}
}
