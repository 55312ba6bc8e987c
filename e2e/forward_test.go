package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"decant/broker"
	"decant/internal/app"
	"decant/internal/verify/answers"
)

// shopSpec is a small table for the tests of Decant's routes and statements.
var shopSpec = tableSpec{dimensions: "city STRING, buyer INT", metrics: "amount LONG"}

// shopRows makes a row for every ten minutes of some days from day0.
func shopRows(days int64) []object {
	var rows []object
	for i := range days * 144 {
		rows = append(rows, object{"city": []string{"Kyoto", "Lima", "Oslo"}[i%3], "buyer": i * 7 % 1000, "amount": i % 17, "ts": day0 + i*hour/6})
	}
	return rows
}

func (c *cluster) newShop(t testing.TB, name string, days int64) *table {
	t.Helper()
	spec := shopSpec
	spec.name = name
	shop := c.newTable(t, spec)
	shop.upload(t, "rows", shopRows(days))
	return shop
}

// shopDaily is a view's definition, and shopTotals a query that it answers.
const (
	shopDaily  = "AS SELECT DATETRUNC('DAY', ts) AS d, city, SUM(amount) AS total, COUNT(*) AS n, AVG(amount) AS mean FROM %s GROUP BY d, city"
	shopTotals = "SELECT city, SUM(amount) FROM %s GROUP BY city ORDER BY city"
)

// sendRaw makes one request with exactly that body, and reads the reply as a query's if it is one.
func sendRaw(t testing.TB, method, url string, header http.Header, body string) *answers.Reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	if request.Header = header.Clone(); header == nil {
		request.Header = http.Header{}
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	reply := &answers.Reply{Status: response.StatusCode, Header: response.Header}
	reply.Body, err = io.ReadAll(response.Body)
	must(t, err)
	decoder := json.NewDecoder(bytes.NewReader(reply.Body))
	decoder.UseNumber()
	_ = decoder.Decode(reply) // other replies are read from Body
	return reply
}

func sqlBody(text string) string {
	body, _ := json.Marshal(object{"sql": text}) // strings always marshal
	return string(body)
}

// wiretap stands in front of a real server. It records the requests that carry
// tapHeader, and lets a test step in.
type wiretap struct {
	*httptest.Server
	mu   sync.Mutex
	seen map[string][]tapped
}

type tapped struct {
	method, uri, body string
	header            http.Header
}

const tapHeader = "X-Test-Tag"

// newWiretap passes on each request that intercept, if given, does not answer.
func newWiretap(t testing.TB, server string, intercept func(http.ResponseWriter, *http.Request) bool) *wiretap {
	t.Helper()
	target, err := url.Parse(server)
	must(t, err)
	tap, proxy := &wiretap{seen: map[string][]tapped{}}, httputil.NewSingleHostReverseProxy(target)
	tap.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the comparison
		r.Body = io.NopCloser(bytes.NewReader(body))
		if tag := r.Header.Get(tapHeader); tag != "" {
			tap.mu.Lock()
			tap.seen[tag] = append(tap.seen[tag], tapped{r.Method, r.RequestURI, string(body), r.Header.Clone()})
			tap.mu.Unlock()
		}
		if intercept == nil || !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(tap.Close)
	return tap
}

func (w *wiretap) requests(tag string) []tapped {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen[tag]
}

func TestForwardedRequestsArriveIntact(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop := c.newShop(t, "", 1)
	toBroker, toController := newWiretap(t, c.broker, nil), newWiretap(t, c.controller, nil)
	d := c.startDecant(t, func(config *app.Config) { config.Controller, config.Broker = toController.URL, []string{toBroker.URL} })
	view := d.build(t, shopDaily, shop.name)
	totals, unheld := fmt.Sprintf(shopTotals, shop.name), "SELECT MAX(buyer) FROM "+shop.name+" WHERE amount > 3"

	for _, test := range []struct {
		name, method, uri, body, result string
		admin                           bool
	}{
		{name: "a miss", method: "POST", uri: "/query/sql", body: "{ \"sql\" :\t\"" + unheld + " \\u002d- é\" }\n", result: "_missing"},
		{name: "a miss by GET", method: "GET", uri: "/query/sql?sql=" + url.PathEscape(unheld), result: "_missing"},
		{name: "a miss on the controller", method: "POST", uri: "/sql", body: sqlBody(unheld), result: "_missing", admin: true},
		{name: "a miss on the controller by GET", method: "GET", uri: "/sql?sql=" + url.QueryEscape(unheld), result: "_missing", admin: true},
		{name: "no table", method: "POST", uri: "/query/sql", body: sqlBody("SELECT 1"), result: "no_view"},
		{name: "an unknown table", method: "POST", uri: "/query", body: sqlBody("SELECT COUNT(*) FROM nowhere"), result: "no_view"},
		{name: "unparsable SQL", method: "POST", uri: "/query/sql", body: sqlBody("SELEKT city FROM " + shop.name), result: "not_parsed"},
		{name: "no JSON", method: "POST", uri: "/query/sql", body: totals, result: "not_parsed"},
		{name: "no SQL", method: "POST", uri: "/query/sql", body: "{}", result: "not_parsed"},
		{name: "an oversized body", method: "POST", uri: "/query/sql", body: sqlBody(totals) + strings.Repeat(" ", broker.MaxBody), result: "not_parsed"},
		{name: "an unknown parameter", method: "POST", uri: "/query/sql?b=%2f&a=1+2&a", body: sqlBody(totals), result: "unsupported_option"},
		{name: "an unknown option", method: "POST", uri: "/query/sql", body: sqlBody("SET skipUpsert = true; " + totals), result: "unsupported_option"},
		{name: "an unknown option in the field", method: "POST", uri: "/query/sql", body: `{"sql":"` + totals + `","queryOptions":"novel=1"}`, result: "unsupported_option"},
		{name: "a trace", method: "POST", uri: "/query/sql", body: `{"sql":"` + totals + `","trace":true}`, result: "unsupported_option"},
		{name: "opting out", method: "POST", uri: "/query/sql", body: sqlBody("SET enableMaterializedViewRewrite = false; " + totals), result: "rewrite_disabled"},
		{name: "a storage table in a literal", method: "POST", uri: "/query/sql", result: "_missing",
			body: sqlBody(unheld + " AND city <> '" + d.describe(t, view).Definition.StorageTableName + "'")},
		{name: "another route", method: "GET", uri: "/debug/routingTable/" + shop.name},
		{name: "another method", method: "PUT", uri: "/query/sql", body: sqlBody(totals)},
		{name: "an unknown route", method: "POST", uri: "/no/such%20route?x", body: "text"},
		{name: "another route of the controller", method: "GET", uri: "/segments/" + shop.name + "?type=OFFLINE", admin: true},
		{name: "a table's schema", method: "GET", uri: "/tables/" + shop.name + "/schema", admin: true},
		{name: "a refusal by the controller", method: "POST", uri: "/tables", body: "{}", admin: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			tap, decantURL, pinotURL := toBroker, d.QueryURL, c.broker
			if test.admin {
				tap, decantURL, pinotURL = toController, d.AdminURL, c.controller
			}
			header := http.Header{tapHeader: {test.name}, "Authorization": {"Bearer token"}, "Database": {"default"}, "X-Forwarded-For": {"192.0.2.1"}}
			got, want := sendRaw(t, test.method, decantURL+test.uri, header, test.body), sendRaw(t, test.method, pinotURL+test.uri, header, test.body)
			if got.Status != want.Status || !strings.Contains(got.Result(), test.result) || test.result == "" && !bytes.Equal(got.Body, want.Body) {
				t.Errorf("got HTTP %d (%s) %.300s, want HTTP %d (%s) %.300s", got.Status, got.Result(), got.Body, want.Status, test.result, want.Body)
			}
			must(t, answers.Diff(got, want, answers.Tolerance{}))
			for _, name := range []string{"Content-Type", "X-Pinot-Error-Code"} {
				if got.Header.Get(name) != want.Header.Get(name) {
					t.Errorf("the reply's %s is %q, want %q", name, got.Header.Get(name), want.Header.Get(name))
				}
			}
			accessCheck := func(request tapped) bool { return strings.HasSuffix(request.body, ` 0 LIMIT 0"}`) }
			seen := slices.DeleteFunc(slices.Clone(tap.requests(test.name)), accessCheck)
			if len(seen) != 1 || seen[0].method != test.method || seen[0].uri != test.uri || seen[0].body != test.body {
				t.Fatalf("Pinot got %d requests: %.300v", len(seen), seen)
			}
			for name, values := range header {
				if !slices.Equal(seen[0].header[name], values) {
					t.Errorf("Pinot got %s: %q, want %q", name, seen[0].header[name], values)
				}
			}
		})
	}
}

func TestQueryRoutes(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, d := c.newShop(t, "", 1), c.startDecant(t)
	d.build(t, shopDaily, shop.name)
	totals := fmt.Sprintf(shopTotals, shop.name)

	for _, route := range [][3]string{{"/query/sql", d.QueryURL, c.broker}, {"/query", d.QueryURL, c.broker}, {"/sql", d.AdminURL, c.controller}} {
		for method, request := range map[string][2]string{"GET": {"?sql=" + url.QueryEscape(totals), ""}, "POST": {"", sqlBody(totals)}} {
			t.Run(method+route[0], func(t *testing.T) {
				if route[0] == "/query" {
					c.needs(t, 1, 2, "the /query route")
				}
				got, want := sendRaw(t, method, route[1]+route[0]+request[0], nil, request[1]), sendRaw(t, method, route[2]+route[0]+request[0], nil, request[1])
				if err := answers.Diff(got, want, answers.Tolerance{}); err != nil || !got.Rewritten() {
					t.Errorf("%s: %v", got.Result(), err)
				}
			})
		}
	}
	t.Run("health", func(t *testing.T) {
		for _, port := range []string{d.QueryURL, d.AdminURL} {
			if reply := sendRaw(t, "GET", port+"/health", nil, ""); reply.Status != http.StatusOK || string(reply.Body) != "OK" {
				t.Errorf("HTTP %d: %s", reply.Status, reply.Body)
			}
		}
	})
	t.Run("trace", func(t *testing.T) {
		var traced struct{ TraceInfo map[string]string }
		reply := sendRaw(t, "POST", d.QueryURL+"/query/sql", nil, `{"sql":"`+totals+`","trace":"true"}`)
		if must(t, json.Unmarshal(reply.Body, &traced)); len(traced.TraceInfo) == 0 {
			t.Errorf("no trace in %s", reply.Body)
		}
	})
	t.Run("rewriting off", func(t *testing.T) {
		d.config.Rewrite = false
		d.restart(t)
		d.expect(t, "rewrite_disabled", "%s", totals)
	})
}

func TestWithoutPinot(t *testing.T) {
	t.Parallel()
	config := app.Defaults(closedURL(t))
	config.DataDir, config.Listen, config.AdminListen = t.TempDir(), "127.0.0.1:0", "127.0.0.1:0"
	config.Log = slog.New(slog.DiscardHandler)
	d, err := app.Start(config)
	must(t, err)
	defer d.Close()
	for url, want := range map[string]int{
		d.QueryURL + "/health": 503, d.AdminURL + "/health": 503, d.QueryURL + "/query/sql?sql=SELECT+1": 502, d.AdminURL + "/tables": 502,
	} {
		if reply := sendRaw(t, "GET", url, nil, ""); reply.Status != want {
			t.Errorf("%s: HTTP %d, want %d: %s", url, reply.Status, want, reply.Body)
		}
	}
}

func TestRepliesAreStreamedUntilTheClientLeaves(t *testing.T) {
	t.Parallel()
	c, left := realPinot(t), make(chan struct{})
	const start = `{"resultTable":`
	stalling := newWiretap(t, c.broker, func(w http.ResponseWriter, r *http.Request) bool {
		_, _ = io.WriteString(w, start)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		close(left)
		return true
	})
	d := c.startDecant(t, func(config *app.Config) { config.Broker = []string{stalling.URL} })
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	request, err := http.NewRequestWithContext(ctx, "POST", d.QueryURL+"/query/sql", strings.NewReader(sqlBody("SELECT 1")))
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	_, err = io.ReadFull(response.Body, make([]byte, len(start)))
	must(t, err)
	leave()
	<-left
}

func TestAnotherBrokerIsTried(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, unrouted := c.newShop(t, "", 1), c.newTable(t, shopSpec)
	unrouted.upload(t, "rows", shopRows(1)[:1])
	must(t, sendRaw(t, "DELETE", c.broker+"/routing/"+unrouted.name+"_OFFLINE", nil, "").Err())
	// The stranger gives the real broker's replies about what it does not know.
	stranger := newWiretap(t, c.broker, func(_ http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body) // it is in memory
		body = bytes.ReplaceAll(body, []byte(shop.name), []byte(unrouted.name))
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		r.URL.Path = strings.Replace(r.URL.Path, "/responseStore/", "/responseStore/0", 1)
		return false
	})
	d := c.startDecant(t, func(config *app.Config) { config.Broker = []string{closedURL(t), stranger.URL, c.broker} })
	totals := fmt.Sprintf(shopTotals, shop.name)

	for range 3 { // the brokers take turns
		reply, err := d.compare(t, answers.Query{SQL: totals, Header: http.Header{tapHeader: {"query"}}})
		must(t, err)
		must(t, reply.Err())
	}
	if len(stranger.requests("query")) == 0 {
		t.Error("the broker with no route was never asked")
	}
	if reply := sendRaw(t, "POST", d.QueryURL+"/no/such/route", nil, "a body that cannot be read twice"); reply.Status == http.StatusBadGateway {
		t.Errorf("gave up at a closed port: %s", reply.Body)
	}
	t.Run("cursor", func(t *testing.T) {
		c.needs(t, 1, 3, "cursors")
		var cursor struct{ RequestID string }
		must(t, json.Unmarshal(sendRaw(t, "POST", d.QueryURL+"/query/sql?getCursor=true&numRows=1", nil, sqlBody(totals)).Body, &cursor))
		page := sendRaw(t, "GET", d.QueryURL+"/responseStore/"+cursor.RequestID+"/results?offset=1&numRows=2", nil, "")
		if got, want := fmt.Sprint(page.ResultTable.Rows), fmt.Sprint(c.ask(t, answers.Query{SQL: totals}).ResultTable.Rows[1:]); got != want {
			t.Errorf("got %s, want %s", page.Body, want)
		}
		must(t, sendRaw(t, "DELETE", d.QueryURL+"/responseStore/"+cursor.RequestID, nil, "").Err())
	})
}

func TestTimeout(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop := c.newShop(t, "", 1)
	hanging := newWiretap(t, c.broker, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get(tapHeader) != "" {
			<-r.Context().Done()
		}
		return r.Context().Err() != nil
	})
	d := c.startDecant(t, func(config *app.Config) { config.Broker = []string{hanging.URL} })
	d.build(t, shopDaily, shop.name)
	reply := d.query(t, answers.Query{SQL: fmt.Sprintf(shopTotals, shop.name), Options: "timeoutMs=1400", Header: http.Header{tapHeader: {"hang"}}})
	if reply.Status != http.StatusGatewayTimeout || !strings.Contains(string(reply.Body), "timeoutMs") {
		t.Errorf("HTTP %d: %s", reply.Status, reply.Body)
	}
}

func TestCancellingARewrittenQuery(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, id := c.newShop(t, "", 1), unique("q")
	// The base table's share of the plan runs until it is cancelled by the client's id.
	running, cancelled := make(chan struct{}), make(chan struct{})
	holding := newWiretap(t, c.broker, func(w http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body) // it is in memory
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch {
		case r.Method == http.MethodDelete && r.RequestURI == "/query/"+id+"?client=true":
			close(cancelled)
		case bytes.Contains(body, []byte("clientQueryId="+id)) && bytes.Contains(body, []byte("$segmentName")) && !bytes.Contains(body, []byte("decant_mv_")):
			close(running)
			<-cancelled
			_, _ = io.WriteString(w, `{"exceptions":[{"errorCode":503,"message":"Query cancelled"}]}`)
		default:
			return false
		}
		return true
	})
	d := c.startDecant(t, func(config *app.Config) { config.Broker = []string{holding.URL} })
	d.build(t, shopDaily, shop.name)
	go func() {
		select {
		case <-running:
			request, _ := http.NewRequest(http.MethodDelete, d.QueryURL+"/query/"+id+"?client=true", nil) // the URL is sound
			if response, err := http.DefaultClient.Do(request); err == nil {
				_ = response.Body.Close()
			}
		case <-t.Context().Done():
		}
	}()
	reply := d.query(t, answers.Query{SQL: fmt.Sprintf(shopTotals, shop.name), Options: "timeoutMs=60000;clientQueryId=" + id})
	if len(reply.Exceptions) == 0 || reply.Exceptions[0].ErrorCode != 503 {
		t.Errorf("the query was not cancelled, or was run again: %s", reply.Body)
	}
}
