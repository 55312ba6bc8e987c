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
		case deleting.Load():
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
		deleting.Store(step.deleting)
		err := client.DiscoverBrokers(t.Context())
		if got := fmt.Sprint(client.brokers.candidates("t_OFFLINE")); err != nil || got != step.want {
			t.Errorf("%+v: got %s, %v", step, got, err)
		}
	}
}
