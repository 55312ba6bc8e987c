package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"decant/internal/app"
)

// interceptor stands between Decant and the real controller and broker. It sees each
// request as one text: its method, URL and, for a query, SQL.
type interceptor struct {
	controller, broker string

	mu    sync.Mutex
	seen  []string
	rules []*interception
}

// interception acts on the requests that hold all its words, and reports whether
// the request is still to be forwarded.
type interception struct {
	words []string
	act   func(http.ResponseWriter, *http.Request) bool
}

func (c *cluster) newInterceptor(t testing.TB) *interceptor {
	t.Helper()
	x := &interceptor{}
	front := func(server string) string {
		target, err := url.Parse(server)
		must(t, err)
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
		listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if x.admit(w, r) {
				proxy.ServeHTTP(w, r)
			}
		}))
		t.Cleanup(listening.Close)
		return listening.URL
	}
	x.controller, x.broker = front(c.controller), front(c.broker)
	return x
}

func (x *interceptor) attach(config *app.Config) {
	config.Controller, config.Broker = x.controller, []string{x.broker}
}

func holdsAll(text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func (x *interceptor) admit(w http.ResponseWriter, r *http.Request) bool {
	body, _ := io.ReadAll(r.Body) // a request that is cut short fails further on
	r.Body = io.NopCloser(bytes.NewReader(body))
	var query struct{ SQL string }
	_ = json.Unmarshal(body, &query) // other requests have none
	text := r.Method + " " + r.URL.String() + " " + query.SQL
	x.mu.Lock()
	x.seen = append(x.seen, text)
	rules := slices.Clone(x.rules)
	x.mu.Unlock()
	return !slices.ContainsFunc(rules, func(rule *interception) bool { return holdsAll(text, rule.words) && !rule.act(w, r) })
}

// requests lists those so far that hold all the words.
func (x *interceptor) requests(words ...string) []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(x.seen), func(text string) bool { return !holdsAll(text, words) })
}

func (x *interceptor) awaitRequests(t testing.TB, n int, words ...string) {
	t.Helper()
	eventually(t, func() error {
		got := len(x.requests(words...))
		return unless(got >= n, "%d requests with %q, want %d", got, words, n)
	})
}

func (x *interceptor) forget() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.seen = nil
}

func (x *interceptor) on(act func(http.ResponseWriter, *http.Request) bool, words ...string) (lift func()) {
	rule := &interception{words, act}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.rules = append(x.rules, rule)
	return func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.rules = slices.DeleteFunc(x.rules, func(other *interception) bool { return other == rule })
	}
}

// answer replies in Pinot's place.
func (x *interceptor) answer(status int, body []byte, words ...string) (lift func()) {
	return x.on(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(status)
		_, _ = w.Write(body)
		return false
	}, words...)
}

// hold keeps requests waiting until they are released or given up.
func (x *interceptor) hold(words ...string) (release func()) {
	released := make(chan struct{})
	x.on(func(_ http.ResponseWriter, r *http.Request) bool {
		select {
		case <-released:
			return true
		case <-r.Context().Done():
			return false
		}
	}, words...)
	return sync.OnceFunc(func() { close(released) })
}

// What a build's requests hold.
const (
	partUpload = "/ingestFromFile"
	groupsRead = "DISTINCTCOUNTRAWHLL"
	// buildOnly is in no query of a plan.
	buildOnly = "MAX("
)

// partLabel is how the names of a day's parts begin.
func partLabel(i int64) string { return time.UnixMilli(day0 + i*day).UTC().Format("20060102T") }
