package freshness

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
)

// fakeController has counters for every znode, and no table, so that a scan is one request.
type fakeController struct {
	zxid, scans, counterReads atomic.Int64
	hidesZooKeeper, down      atomic.Bool
}

func (c *fakeController) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case c.down.Load():
		w.WriteHeader(http.StatusBadGateway)
	case strings.HasPrefix(r.URL.Path, "/zk/") && c.hidesZooKeeper.Load():
		w.WriteHeader(http.StatusForbidden)
	case r.URL.Path == "/zk/stat":
		c.counterReads.Add(1)
		fmt.Fprintf(w, `{"czxid": 1, "mzxid": %d, "pzxid": 1}`, c.zxid.Load())
	case r.URL.Path == "/zk/ls":
		fmt.Fprint(w, `["Broker_b"]`)
	case r.URL.Path == "/zk/get":
		fmt.Fprint(w, `{"mapFields": {"t_OFFLINE": {"Broker_b": "ONLINE"}, "t_REALTIME": {"Broker_b": "ONLINE"}}}`)
	default:
		c.scans.Add(1)
		w.WriteHeader(http.StatusNotFound)
	}
}

// confirming is a watch of table t that has been scanned once, and then only answers Confirm.
func confirming(t *testing.T, controller *fakeController, wait time.Duration) *watch {
	server := httptest.NewServer(controller)
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL)
	m := NewMonitor(Config{
		Client: pinot.NewClient(pinot.Config{Controller: address}), Catalog: catalog.New(nil),
		PollInterval: time.Hour, Wait: wait, Now: time.Now, Log: slog.New(slog.DiscardHandler),
	})
	m.cluster.Store(&pinot.Cluster{Name: "c"})
	w := m.watch("t")
	if err := w.scan(t.Context(), false); err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { w.keepConfirming(t.Context(), Everything) })
	running.Go(func() {
		for w.awaitChange(t.Context(), time.Hour) && t.Context().Err() == nil {
			_ = w.scan(t.Context(), false) // Confirm tells the test
		}
	})
	controller.scans.Store(0)
	controller.counterReads.Store(0)
	return w
}

func confirmNow(ctx context.Context, w *watch) error {
	return w.monitor.Confirm(ctx, w.name, Need{Scope: Everything, Since: w.monitor.Now()})
}

func TestOnlyAMovedCounterCostsAScan(t *testing.T) {
	controller := &fakeController{}
	w := confirming(t, controller, time.Minute)
	for moves := range int64(3) {
		controller.zxid.Store(moves)
		for range 5 {
			if err := confirmNow(t.Context(), w); err != nil {
				t.Fatal(err)
			}
		}
		if got := controller.scans.Load(); got != moves {
			t.Fatalf("%d scans after %d changes", got, moves)
		}
	}
}

func TestARecentCheckIsNotRepeated(t *testing.T) {
	controller := &fakeController{}
	w := confirming(t, controller, time.Minute)
	if err := w.monitor.Confirm(t.Context(), w.name, Need{Since: w.monitor.Now().Add(-time.Hour)}); err != nil {
		t.Fatal(err)
	}
	if len(w.asked[Everything]) > 0 || controller.counterReads.Load() > 0 {
		t.Error("the counters were asked for")
	}
}

func TestWithoutCountersAScanConfirms(t *testing.T) {
	controller := &fakeController{}
	controller.hidesZooKeeper.Store(true)
	w := confirming(t, controller, time.Minute)
	if err := confirmNow(t.Context(), w); err != nil || controller.scans.Load() == 0 {
		t.Errorf("got %v after %d scans", err, controller.scans.Load())
	}
}

func TestAnOutageDelaysOnlyItsFirstQueries(t *testing.T) {
	controller := &fakeController{}
	w := confirming(t, controller, time.Millisecond)
	controller.down.Store(true)
	if confirmNow(t.Context(), w) == nil {
		t.Fatal("the table was confirmed with no controller")
	}
	w.monitor.Wait = time.Hour // so that the test hangs if the next query waits
	if confirmNow(t.Context(), w) == nil {
		t.Fatal("the table was confirmed with no controller")
	}
	controller.down.Store(false)
	_, _, advanced := w.checkState(Everything)
	signal(w.asked[Everything])
	<-advanced
	if err := confirmNow(t.Context(), w); err != nil {
		t.Error(err)
	}
}
