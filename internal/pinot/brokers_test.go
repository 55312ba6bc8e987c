package pinot

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
)

func TestDiscoveryOutlivesAFailingListing(t *testing.T) {
	var deleting atomic.Bool
	controller := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/v2/brokers/tenants":
			_, _ = io.WriteString(w, `{"one":[{"host":"a","port":1}],"two":[{"host":"Broker_b","port":2},{"host":"a","port":1}]}`)
		case deleting.Load() || r.URL.Path == "/databases":
			http.NotFound(w, r)
		default:
			_, _ = io.WriteString(w, `{"T":[{"host":"b","port":2}]}`)
		}
	}))
	defer controller.Close()
	client := NewClient(Config{Controller: &url.URL{Scheme: "http", Host: controller.Listener.Addr().String()}})
	for _, step := range []struct {
		deleting bool
		want     string
	}{{true, "[http://a:1 http://b:2]"}, {false, "[http://b:2 http://a:1]"}, {true, "[http://b:2 http://a:1]"}} {
		client.brokers.turn.Store(1) // the next turn is the first broker's
		deleting.Store(step.deleting)
		err := client.DiscoverBrokers(t.Context())
		if got := fmt.Sprint(client.brokers.candidates("t_OFFLINE")); err != nil || got != step.want {
			t.Errorf("%+v: got %s, %v", step, got, err)
		}
	}
}

// controllerWith is a client that has yet to discover the brokers of a controller, which
// gives replies by a request's database and path.
func controllerWith(t *testing.T, replies map[string]string) *Client {
	controller := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply, known := replies[r.Header.Get(DatabaseHeader)+r.URL.Path]
		if !known {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(controller.Close)
	client := NewClient(Config{Controller: &url.URL{Scheme: "http", Host: controller.Listener.Addr().String()}})
	t.Cleanup(client.Close)
	return client
}

func TestEveryDatabaseHasItsBrokers(t *testing.T) {
	client := controllerWith(t, map[string]string{
		"/v2/brokers/tenants":     `{"one":[{"host":"a","port":1}],"two":[{"host":"b","port":2},{"host":"c","port":3}]}`,
		"/databases":              `["default","sales"]`,
		"/v2/brokers/tables":      `{"t":[{"host":"a","port":1}]}`,
		"sales/v2/brokers/tables": `{"sales.t":[{"host":"b","port":2},{"host":"c","port":3}]}`,
	})
	if err := client.DiscoverBrokers(t.Context()); err != nil {
		t.Fatal(err)
	}
	for table, want := range map[TableName]string{"t": "map[a:1:6]", "sales.t": "map[b:2:3 c:3:3]", "logical": "map[a:1:2 b:2:2 c:3:2]"} {
		askedFirst := map[string]int{}
		for range 6 {
			askedFirst[client.brokers.candidates(table)[0].Host]++
		}
		if got := fmt.Sprint(askedFirst); got != want {
			t.Errorf("table %s: got %s, want %s", table, got, want)
		}
	}
}

func TestAQueryNeedNotWaitForDiscovery(t *testing.T) {
	broker := clientOf(t, answering("the answer")).brokers.fixed[0]
	client := controllerWith(t, map[string]string{"/v2/brokers/tenants": `{"one":[{"host":"127.0.0.1","port":` + broker.Port() + `}]}`})
	if got := post(t, client, "/query/sql", "{}"); got != "the answer" {
		t.Errorf("got %s", got)
	}
}

func TestAMultiStageQueryLeavesAnotherTenantsBroker(t *testing.T) {
	const stranger = `{"numRowsResultSet":0,"partialResult":true,"exceptions":[{"errorCode":450,"message":"InternalError: Error while planning query. ` +
		`Error composing query plan for 'SELECT COUNT(*) FROM t': Unable to find routing entries for table: t'. Unable to find routing entries for table: t"}]}`
	const broken = `{"numRowsResultSet":0,"partialResult":true,"exceptions":[{"errorCode":450,"message":"InternalError: Interrupted while planning query"}]}`
	for first, want := range map[string]string{stranger: "the answer", broken: broken} {
		failing := &fakeBroker{serve: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Pinot-Error-Code", "450")
			_, _ = io.WriteString(w, first)
		}}
		if got := post(t, clientOf(t, failing, answering("the answer")), "/query", "{}"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
