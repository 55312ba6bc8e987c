package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

// checkpoint stands between Decant and a broker or a controller. It records requests,
// and can hold them back.
type checkpoint struct {
	url  string
	gate atomic.Pointer[func(passage)] // called before a request goes on

	mu   sync.Mutex
	seen []passage
}

type passage struct {
	at       time.Time
	url, sql string
	docs     int64 // the reply's numDocsScanned
	size     int   // of the reply's body
}

func newCheckpoint(t testing.TB, upstream string) *checkpoint {
	t.Helper()
	target, err := url.Parse(upstream)
	must(t, err)
	point, proxy := &checkpoint{}, httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.Header.Del("Accept-Encoding")
		var fields struct {
			SQL            string
			NumDocsScanned int64
		}
		_ = json.Unmarshal(body, &fields) // not every request is a query
		request := passage{at: time.Now(), url: r.URL.String(), sql: fields.SQL}
		if gate := point.gate.Load(); gate != nil {
			(*gate)(request)
		}
		reply := httptest.NewRecorder()
		proxy.ServeHTTP(reply, r)
		_ = json.Unmarshal(reply.Body.Bytes(), &fields)
		request.docs = fields.NumDocsScanned
		request.size = reply.Body.Len()
		point.mu.Lock()
		point.seen = append(point.seen, request)
		point.mu.Unlock()
		for name, values := range reply.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}))
	t.Cleanup(server.Close)
	point.url = server.URL
	return point
}

func (p *checkpoint) asBroker(config *app.Config)     { config.Broker = []string{p.url} }
func (p *checkpoint) asController(config *app.Config) { config.Controller = p.url }

// take gives the requests since it was last called.
func (p *checkpoint) take() []passage {
	p.mu.Lock()
	defer p.mu.Unlock()
	seen := p.seen
	p.seen = nil
	return seen
}

// hold keeps back the requests that match, until release is called. Once one has
// come, arrived is closed.
func (p *checkpoint) hold(t testing.TB, match func(passage) bool) (arrived <-chan struct{}, release func()) {
	first, released := make(chan struct{}), make(chan struct{})
	announce, release := sync.OnceFunc(func() { close(first) }), sync.OnceFunc(func() { close(released) })
	gate := func(request passage) {
		if match(request) {
			announce()
			<-released
		}
	}
	p.gate.Store(&gate)
	t.Cleanup(release)
	return first, release
}

// blind keeps Decant from scanning a table through this controller. A query that
// allows staleness is then planned from what Decant saw before.
func (p *checkpoint) blind(t testing.TB, table string) (release func()) {
	t.Helper()
	_, release = p.hold(t, func(request passage) bool { return strings.Contains(request.url, table) })
	return release
}

// unconfirmed starts a query that is planned with no check of its table, so that only
// the plan's own proof stands between a change and a wrong answer.
const unconfirmed = "SET maxStalenessMs = 30000; "

// readsGroups reports whether a request asks for the groups of a table, as builds
// and the base queries of plans do. Counts and probes do not.
func (r passage) readsGroups(table string) bool {
	countsByBucket := strings.Contains(r.sql, "decant_rows")
	return strings.Contains(r.sql, table) && strings.Contains(r.sql, "$segmentName") && strings.Contains(r.sql, "GROUP BY") && !countsByBucket
}

// groupedRows is how many of a table's rows were read to make groups.
func groupedRows(requests []passage, table string) (rows int64) {
	for _, request := range requests {
		if request.readsGroups(table) {
			rows += request.docs
		}
	}
	return rows
}

// askAcross plans a query, lets change happen, and only then lets its base query
// reach the broker. The answer must be the broker's after the change.
func (d *decant) askAcross(t testing.TB, broker *checkpoint, table, sql string, change func()) *answers.Reply {
	t.Helper()
	arrived, release := broker.hold(t, func(request passage) bool { return request.readsGroups(table) })
	query := answers.Query{SQL: sql, Options: "timeoutMs=120000"}
	var got *answers.Reply
	done := make(chan error, 1)
	go func() {
		var err error
		got, err = answers.Ask(t.Context(), http.DefaultClient, d.QueryURL+"/query/sql", query)
		done <- err
	}()
	select {
	case <-arrived:
	case err := <-done:
		must(t, err)
		t.Fatalf("%s had no base query: %s", sql, got.Result())
	}
	change()
	release()
	must(t, <-done)
	if err := answers.Diff(got, d.ask(t, query), answers.Tolerance{}); err != nil {
		t.Errorf("%s\n%s: %v", sql, got.Result(), err)
	}
	return got
}
