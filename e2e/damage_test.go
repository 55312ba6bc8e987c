package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"decant/broker"
	"decant/internal/app"
	"decant/internal/local/localpinot"
	"decant/internal/pinot"
	"decant/internal/pinot/zookeeper"
	"decant/internal/pipeline"
	"decant/internal/verify/answers"
)

func (c *cluster) partsOf(t testing.TB, storage pinot.TableName) []string {
	t.Helper()
	names, err := c.client.SegmentNames(t.Context(), storage, pinot.Offline)
	must(t, err)
	return slices.Sorted(slices.Values(names))
}

// editIdealState changes what a Helix resource assigns to which instance.
func (c *cluster) editIdealState(t testing.TB, resource string, edit func(assigned object)) {
	t.Helper()
	path := fmt.Sprintf("/%s/IDEALSTATES/%s", localpinot.ClusterName, resource)
	conn, _, _, err := zookeeper.Connect(c.zooKeeper, nil, slog.New(slog.DiscardHandler))
	must(t, err)
	defer conn.Close()
	eventually(t, func() error { // since the controller may write it meanwhile
		_, stat, err := conn.Exists(path)
		must(t, err)
		var state object
		must(t, json.Unmarshal(c.call(t, http.MethodGet, "/zk/get?path="+path, nil), &state))
		edit(state["mapFields"].(object))
		data, err := json.Marshal(state)
		must(t, err)
		_, err = conn.Set(path, data, stat.Version)
		return err
	})
}

// strand assigns a segment to a server that is gone, so that it is listed but not served.
func (c *cluster) strand(t testing.TB, table pinot.TableName, segment string) {
	t.Helper()
	c.editIdealState(t, string(table.With(pinot.Offline)), func(assigned object) { assigned[segment] = object{"Server_127.0.0.1_1": "ONLINE"} })
}

func TestDamagedViewIsNeverShortAndHeals(t *testing.T) {
	t.Parallel()
	r := twinPinot(t).newReplicated(t, 2)
	x := r.newInterceptor(t)
	d := r.startDecant(t, x.attach, func(config *app.Config) { config.PartGrace = time.Second })
	view := d.build(t, "REFRESH MANUAL %s", r.hourlyDefinition())
	storage, byName := d.storageOf(t, view), answers.Query{SQL: "SELECT SUM(n) FROM " + view}
	whole := d.query(t, byName)
	must(t, whole.Err())
	d.keepComparing(t, r.totals(), false)
	for name, test := range map[string]struct {
		harm func()
		lost int
	}{
		"a part deleted":     {func() { must(t, r.client.DeleteSegment(t.Context(), storage, r.partsOf(t, storage)[0])) }, 1},
		"a part unavailable": {func() { r.strand(t, storage, r.partsOf(t, storage)[0]) }, 1},
		"the table deleted":  {func() { must(t, r.client.DeleteTable(t.Context(), storage)) }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			release := x.hold(partUpload)
			defer release()
			test.harm()
			d.awaitBuckets(t, view, 2-test.lost, test.lost)
			eventually(t, func() error { // a table that is back but empty gives no error of its own
				_, err := r.client.Query(t.Context(), pinot.EmptyQuery(storage))
				return unless(!pinot.HasCode(err, pinot.CodeNoTable) && !pinot.HasCode(err, pinot.CodeNoRoute), "%v", err)
			})
			if got := d.query(t, byName); got.Err() == nil {
				must(t, answers.Diff(got, whole, answers.Tolerance{}))
			}
			release()
			d.awaitBuckets(t, view, 2, 0)
			d.settle(t, rewritten, "%s", r.totals())
			eventually(t, func() error { return answers.Diff(d.query(t, byName), whole, answers.Tolerance{}) })
			d.awaitNoOrphans(t, view)
		})
	}
}

func TestStorageTableWithNoRouteGetsOne(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, d, view := c.newShop(t, "", 1), c.startDecant(t), unique("v")
	d.exec(t, "CREATE MATERIALIZED VIEW %s REFRESH MANUAL "+shopDaily, view, shop.name)
	storage := d.storageOf(t, view)
	must(t, c.client.DiscoverBrokers(t.Context()))
	awaitRouted := func(want bool) {
		eventually(t, func() error {
			_, err := c.client.Query(t.Context(), pinot.EmptyQuery(storage))
			return unless(want && err == nil || !want && pinot.HasCode(err, pinot.CodeNoRoute), "the table answers with %v", err)
		})
	}
	awaitRouted(true)
	c.editIdealState(t, "brokerResource", func(assigned object) { delete(assigned, string(storage.With(pinot.Offline))) })
	awaitRouted(false)
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	d.expect(t, rewritten, shopTotals, shop.name)
}

func TestABuildDoesNotWaitForPartsThatWereDeleted(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, x := c.newShop(t, "", 1), c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	view := d.build(t, "REFRESH MANUAL "+shopDaily, shop.name)
	storage := d.storageOf(t, view)
	var deleted sync.Once
	x.on(func(w http.ResponseWriter, r *http.Request) (forward bool) {
		forward = true
		deleted.Do(func() {
			w.WriteHeader(c.pass(r).Code)
			if forward = false; c.client.DeleteTable(t.Context(), storage) != nil {
				t.Error("cannot delete the view's table")
			}
		})
		return forward
	}, partUpload)
	d.exec(t, "REFRESH MATERIALIZED VIEW %s FROM '2000-01-01' TO '2070-01-01'", view) // which fails if a wait runs out
	d.settle(t, rewritten, shopTotals, shop.name)
}

// pass sends an intercepted request on, whether or not its sender stays.
func (c *cluster) pass(r *http.Request) *httptest.ResponseRecorder {
	server := c.controller
	if strings.HasPrefix(r.URL.Path, "/query") {
		server = c.broker
	}
	target, _ := url.Parse(server) // it has been used already
	reply := httptest.NewRecorder()
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	defer cancel()
	httputil.NewSingleHostReverseProxy(target).ServeHTTP(reply, r.WithContext(ctx))
	return reply
}

// shorten gives the broker's reply without its first row, and with some fields set.
func (c *cluster) shorten(w http.ResponseWriter, r *http.Request, fields object) {
	var reply object
	decoder := json.NewDecoder(bytes.NewReader(c.pass(r).Body.Bytes()))
	decoder.UseNumber()
	_ = decoder.Decode(&reply) // it is the broker's JSON
	table := reply["resultTable"].(object)
	table["rows"] = table["rows"].([]any)[1:]
	maps.Copy(reply, fields)
	_ = json.NewEncoder(w).Encode(reply)
}

func TestFaultInEitherHalfOfASplit(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, x := c.newShop(t, "", 2), c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	d.build(t, shopDaily, shop.name)
	split := func(mark string) answers.Query {
		return answers.Query{Options: "timeoutMs=12000", SQL: fmt.Sprintf(
			"SELECT city, SUM(amount) FROM %s WHERE ts > %d AND city <> '%s' GROUP BY city ORDER BY city", shop.name, day0+hour, mark)}
	}
	_, err := d.outcome(t, split("unharmed"), "SPLIT_REWRITE")
	must(t, err)
	// A fault is given nil fields if no reply is to come at all.
	check := func(half string, fields object) func(*testing.T) {
		return func(t *testing.T) {
			mark := unique("mark")
			var struck atomic.Bool
			x.on(func(w http.ResponseWriter, r *http.Request) bool {
				if struck.Store(true); fields == nil {
					<-r.Context().Done()
				} else {
					c.shorten(w, r, fields)
				}
				return false
			}, mark, half, "$segmentName", "GROUP BY")
			if reply, err := d.compare(t, split(mark)); err != nil || reply.Rewritten() || !struck.Load() {
				t.Errorf("got %s, %v; the fault struck: %v", reply.Result(), err, struck.Load())
			}
		}
	}
	tests := map[string]func(*testing.T){"no reply from the view": check("decant_mv_", nil)}
	for name, fields := range map[string]object{
		"a silent server":  {"numServersResponded": 0},
		"a partial result": {"partialResult": true},
		"a timeout":        {"exceptions": []object{{"errorCode": 250, "message": "Timed out"}}},
		"a group limit":    {"numGroupsLimitReached": true},
		"trimmed groups":   {"groupsTrimmed": true},
	} {
		tests[name+" in the view"], tests[name+" in the base table"] = check("decant_mv_", fields), check(shop.name, fields)
	}
	together(t, tests)
}

func TestPanicForwardsTheQuery(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop := c.newShop(t, "", 1)
	must(t, c.client.DiscoverBrokers(t.Context()))
	log := slog.New(slog.DiscardHandler)
	// A pipeline with no catalog panics at its first step.
	endpoint := broker.New(broker.Config{Client: c.client, Pipeline: pipeline.New(pipeline.Config{Log: log}), Now: time.Now, Log: log})
	server := httptest.NewServer(endpoint.Routes(http.NotFound))
	defer server.Close()
	query := answers.Query{SQL: fmt.Sprintf(shopTotals, shop.name)}
	got := c.askAt(t, server.URL+"/query/sql", query)
	if err := answers.Diff(got, c.ask(t, query), answers.Tolerance{}); err != nil || got.Result() != "internal_error" {
		t.Errorf("got %s, %v", got.Result(), err)
	}
}
