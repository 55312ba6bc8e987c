package pinot

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
)

// A controller of 1.5 answers a reload with 404 while no server has the listed segments.
func TestSetIndexesBeforeSegmentsAreLoaded(t *testing.T) {
	for status, succeeds := range map[int]bool{http.StatusNotFound: true, http.StatusForbidden: false} {
		controller := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/tables/t":
				_, _ = io.WriteString(w, `{"OFFLINE": {"tableIndexConfig": {}}}`)
			case "/segments/t":
				_, _ = io.WriteString(w, `[{"OFFLINE": ["part"]}]`)
			default:
				w.WriteHeader(status)
			}
		}))
		t.Cleanup(controller.Close)
		client := NewClient(Config{Controller: &url.URL{Scheme: "http", Host: controller.Listener.Addr().String()}})
		t.Cleanup(client.Close)
		if err := client.SetIndexes(t.Context(), TableConfig{Name: "t"}); (err == nil) != succeeds {
			t.Errorf("the reload gave HTTP %d, and SetIndexes %v", status, err)
		}
	}
}
