package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

// scrape gives each series by its name and labels, as they are written.
func (d *decant) scrape(t testing.TB, header http.Header) map[string]float64 {
	t.Helper()
	status, body := send(t, http.MethodGet, d.AdminURL+"/metrics", header, nil)
	if status != http.StatusOK {
		t.Fatalf("/metrics: HTTP %d: %s", status, body)
	}
	values := map[string]float64{}
	for line := range strings.Lines(string(body)) {
		if series, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(series, "decant_") {
			var err error
			values[series], err = strconv.ParseFloat(value, 64)
			must(t, err)
		}
	}
	return values
}

// wantMetrics waits, since a query is counted after its reply.
func (d *decant) wantMetrics(t testing.TB, want map[string]float64) {
	t.Helper()
	eventually(t, func() error {
		got := d.scrape(t, d.header)
		for series, value := range want {
			if actual, ok := got[series]; !ok || actual != value {
				return fmt.Errorf("%s is %v (present: %t), want %v", series, actual, ok, value)
			}
		}
		return nil
	})
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	var noUploads, noChecks atomic.Bool
	controller := newWiretap(t, c.controller, func(w http.ResponseWriter, r *http.Request) bool {
		refuse := noChecks.Load() || noUploads.Load() && r.URL.Path == "/ingestFromFile"
		if refuse {
			w.WriteHeader(http.StatusForbidden)
		}
		return refuse
	})
	shop, d := c.newShop(t, "", 2), c.startDecant(t, func(config *app.Config) { config.Controller = controller.URL })
	view := d.build(t, "REFRESH MANUAL "+shopDaily, shop.name)
	of := func(name string) string { return fmt.Sprintf("%s{view=%q}", name, view) }

	firstDay := fmt.Sprintf("SELECT SUM(amount) FROM %s WHERE ts >= %d AND ts < %d", shop.name, day0, day0+day)
	read := d.expect(t, "FULL_REWRITE", "%s", firstDay).NumDocsScanned
	saved := float64(c.ask(t, answers.Query{SQL: firstDay}).NumDocsScanned - read)
	d.wantMetrics(t, map[string]float64{"decant_rows_saved_total": saved, of("decant_view_rows_saved_total"): saved})
	d.expect(t, "SPLIT_REWRITE", shopTotals, shop.name)
	d.expect(t, "no_view", "SELECT 1")
	d.wantMetrics(t, map[string]float64{
		`decant_query_hits_total{mode="full"}`: 1, `decant_query_hits_total{mode="split"}`: 1, of("decant_view_hits_total"): 2,
		`decant_query_misses_total{reason="no_view"}`: 1, `decant_query_misses_total{reason="query_failed"}`: 0,
		`decant_query_duration_seconds_count{mode="forwarded"}`: 1, "decant_build_duration_seconds_count": 2, "decant_build_failures_total": 0,
		"decant_views": 1, "decant_valid_buckets": 2, "decant_stale_buckets": 0,
	})

	noUploads.Store(true)
	shop.upload(t, "rows", shopRows(2)[1:])
	if d.query(t, answers.Query{SQL: "REFRESH MATERIALIZED VIEW " + view}).Err() == nil {
		t.Fatal("the view was built without an upload")
	}
	d.wantMetrics(t, map[string]float64{"decant_stale_buckets": 2, of("decant_view_stale_buckets"): 2, "decant_failing_builds": 2})
	if failures := d.scrape(t, nil)["decant_build_failures_total"]; failures < 2 {
		t.Errorf("%v failures were counted", failures)
	}

	for _, unchecked := range []bool{true, false} {
		noChecks.Store(unchecked)
		shop.upload(t, "rows", shopRows(2)) // ZooKeeper alone can confirm a table that does not change
		eventually(t, func() error {
			age := d.scrape(t, nil)["decant_freshness_check_age_seconds"]
			return unless(age > 2 == unchecked, "the last check was %v s ago", age)
		})
	}
}
