package build

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// countingBroker is a client of a broker whose table has some new records, of which some have a null.
func countingBroker(t *testing.T, records, nulls int) *pinot.Client {
	broker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		if !strings.Contains(string(request), "skipUpsert") {
			t.Errorf("superseded records are not counted by %s", request)
		}
		count := records
		if strings.Contains(string(request), "IS NULL") {
			count = nulls
		}
		_, _ = fmt.Fprintf(w, `{"resultTable":{"dataSchema":{"columnNames":["n"],"columnDataTypes":["LONG"]},"rows":[[%d]]},`+
			`"numServersQueried":1,"numServersResponded":1}`, count)
	}))
	t.Cleanup(broker.Close)
	client := pinot.NewClient(pinot.Config{Controller: &url.URL{}, Brokers: []*url.URL{{Scheme: "http", Host: broker.Listener.Addr().String()}}})
	t.Cleanup(client.Close)
	return client
}

func TestSeveralQueriesAreOfOneMomentOnlyIfNoRecordCame(t *testing.T) {
	const before = 10
	early := pinot.Release{Major: 0, Minor: 11}
	recent := pinot.Release{Major: 1, Minor: 5}
	for _, c := range []struct {
		name                  string
		release               pinot.Release
		queries, after, nulls int
		want                  error
	}{
		{name: "one query of a table that moves", release: recent, queries: 1, after: before + 1, nulls: 1},
		{name: "several of one that stands still", release: recent, queries: 3, after: before},
		{name: "several of one that moves", release: recent, queries: 2, after: before + 1, want: ErrMoving},
		{name: "one after a search for nulls, and none came", release: early, queries: 1, after: before + 1},
		{name: "one after a search for nulls, and one may have come", release: early, queries: 1, after: before + 1, nulls: 1, want: ErrMoving},
	} {
		t.Run(c.name, func(t *testing.T) {
			status := dailyStatus(segmentOf("sealed", 1, days(0, 1)))
			status.Base = "events"
			status.Keys = []catalog.Key{{Expr: catalog.Expr{Expr: sql.Col("kind")}}}
			m := &moment{
				builder: &Builder{client: countingBroker(t, c.after, c.nulls)},
				attempt: &attempt{status: status},
				reader:  &groupReader{release: c.release, queries: c.queries},
			}
			if err := m.checkOneMoment(t.Context(), before); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}
