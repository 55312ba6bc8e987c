package build

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
)

// builderOn gives a Builder whose controller and broker are one function.
func builderOn(t *testing.T, reply func(request string) string) *Builder {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprint(w, reply(r.URL.String()+" "+string(body)))
	}))
	t.Cleanup(server.Close)
	address := &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
	client := pinot.NewClient(pinot.Config{Controller: address, Brokers: []*url.URL{address}})
	t.Cleanup(client.Close)
	monitor := &freshness.Monitor{}
	monitor.Client = client
	return New(Config{Client: client, Monitor: monitor, Timeout: time.Minute, Now: time.Now})
}

func TestBucketsAreNotLocatedOnAReplicaBehindTheCursor(t *testing.T) {
	b := builderOn(t, func(request string) string {
		if strings.Contains(request, "GROUP BY") && !strings.Contains(request, "useFixedReplica") {
			t.Errorf("any replica may answer %s", request)
		}
		return `{"resultTable":{"dataSchema":{"columnNames":["s","n"],"columnDataTypes":["STRING","LONG"]},"rows":[["open",4]]},` +
			`"numServersQueried":1,"numServersResponded":1}`
	})
	status := dailyStatus(segmentOf("sealed", 1, days(0, 1)))
	status.Base = "events"
	status.Inventory = &freshness.Inventory{Table: &pinot.Table{Name: "events"}, Consuming: []string{"open"}}
	cursor := &catalog.Cursor{Tables: map[pinot.TableName]catalog.TableCursor{"events": {Consumed: map[string]int64{"open": 5}}}}
	_, err := b.On(&Track{Cursor: cursor, status: status}).locateConsuming(t.Context(), status)
	if !errors.Is(err, pinot.ErrUnsettled) || !strings.Contains(err.Error(), "4 of the 5 records") {
		t.Errorf("got %v, want the replica to be found behind", err)
	}
}

func TestAnUpsertTableIsNotReadWhileItsKeysAreLoaded(t *testing.T) {
	const (
		reload = `[{"simpleFields":{"RESOURCE_NAME":"events_REALTIME","MSG_SUBTYPE":"RELOAD_SEGMENT"}}]`
		upload = `[{"simpleFields":{"RESOURCE_NAME":"events_REALTIME","PARTITION_NAME":"b","FROM_STATE":"OFFLINE"}}]`
	)
	var orders atomic.Value
	b := builderOn(t, func(request string) string {
		switch {
		case strings.Contains(request, "MESSAGES"):
			return orders.Load().(string)
		case strings.Contains(request, "LIVEINSTANCES"):
			return `{"Server_1":{"ctime":1}}`
		case strings.Contains(request, "externalview"):
			return `{"REALTIME":{"a":{"Server_1":"ONLINE"},"b":{"Server_1":"ONLINE"}}}`
		case strings.Contains(request, "version"):
			return `{"pinot-controller":"1.5.1"}`
		}
		return `{"clusterName":"c"}`
	})
	config := pinot.TableConfig{Type: pinot.Realtime}
	config.Upsert.Mode = "FULL"
	inventory := &freshness.Inventory{Table: &pinot.Table{Name: "events", Configs: []pinot.TableConfig{config}}}
	add := func(name string, hash catalog.Hash) {
		segment := pinot.Segment{Name: name, Type: pinot.Realtime, Servers: []pinot.ServerID{"Server_1"}}
		inventory.Sealed = append(inventory.Sealed, freshness.Segment{Segment: segment, Hash: hash})
	}
	expect := func(when, backlog string, want error) {
		t.Helper()
		orders.Store(backlog)
		if err := b.loads.awaitKeys(t.Context(), inventory); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", when, err, want)
		}
	}
	add("a", 1)
	expect("at rest", "[]", nil)
	expect("with nothing new, the servers are not asked", "not JSON", nil)
	inventory.Reloaded++
	expect("in a reload", reload, pinot.ErrUnsettled)
	expect("later in it", reload, pinot.ErrUnsettled)
	expect("after it", "[]", nil)
	add("b", 2)
	expect("in an upload", upload, pinot.ErrUnsettled)
	expect("after it", "[]", nil)
}
