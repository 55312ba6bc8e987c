package e2e

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"sync"
	"testing"

	"decant/internal/quirk"
)

var (
	asksMultiStage = regexp.MustCompile(`useMultistageEngine ?= ?true`)
	turnstile      sync.Mutex
)

// joinBroker is the broker for tests that use the multi-stage engine. Where that cannot
// plan two queries at once, it lets those of all tests and their Decants pass in turn.
func (c *cluster) joinBroker(t testing.TB) string {
	t.Helper()
	if !c.release.Has(quirk.SharesPlanner) {
		return c.broker
	}
	target, err := url.Parse(c.broker)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if asksMultiStage.Match(body) {
			turnstile.Lock()
			defer turnstile.Unlock()
			// The broker goes on planning after its caller has left.
			ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
			defer cancel()
			r = r.WithContext(ctx)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}
