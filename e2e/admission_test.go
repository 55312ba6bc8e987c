package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

func TestCallersWithoutRightsLeaveNoTraceAndLearnOfNoView(t *testing.T) {
	t.Parallel()
	c := tokyoPinot(t)
	viewed, plain, d := c.newShop(t, "", 1), c.newShop(t, "", 1), c.startDecant(t)
	view := d.build(t, shopDaily, viewed.name)

	for _, header := range []http.Header{loginAs("denied"), loginAs("unknown"), {}} {
		for _, query := range []string{shopTotals, "SELECT MAX(buyer) FROM %s WHERE amount > 3", "SELECT nothing FROM %s", "SELECT 1 FROM %s", "SELECT city FROM %s WHERE"} {
			with := d.query(t, answers.Query{SQL: fmt.Sprintf(query, viewed.name), Header: header})
			without := d.query(t, answers.Query{SQL: fmt.Sprintf(query, plain.name), Header: header})
			if with.Result() != without.Result() {
				t.Errorf("%s: %s on a table with a view, and %s on one without", query, with.Result(), without.Result())
			}
		}
		if got := d.query(t, answers.Query{SQL: "SELECT n FROM " + view, Header: header}).Result(); got != "access_denied" {
			t.Errorf("by name: %s", got)
		}
	}
	d.expect(t, "no_view", "SELECT MIN(buyer) FROM %s WHERE amount > 3", plain.name)
	d.expect(t, "_missing", "SELECT MIN(buyer) FROM %s WHERE amount > 3", viewed.name)
	eventually(t, func() error { // the log is written after the reply
		shapes := fmt.Sprint(d.shapes(t, d.header))
		return unless(strings.Count(shapes, "MIN(buyer)") == 2, "the log has %s", shapes)
	})
	if shapes := d.shapes(t, d.header); len(shapes) != 2 {
		t.Errorf("want only the administrator's two queries in the log, got %v", shapes)
	}
}

// pluggedIn stands in for an access plugin, which none of Pinot's own is. It gives the
// requests that carry tapHeader to rule, with their bodies.
func pluggedIn(t *testing.T, server string, rule func(w http.ResponseWriter, r *http.Request, body string) bool) *wiretap {
	return newWiretap(t, server, func(w http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body) // it is in memory
		r.Body = io.NopCloser(bytes.NewReader(body))
		return r.Header.Get(tapHeader) != "" && rule(w, r, string(body))
	})
}

func TestAccessPlugins(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop := c.newShop(t, "", 2)
	wholeDay := fmt.Sprintf("SELECT SUM(amount) FROM %s WHERE ts >= %d AND ts < %d", shop.name, day0, day0+day)
	caller := http.Header{tapHeader: {"caller"}}

	t.Run("that guard a column", func(t *testing.T) {
		broker := pluggedIn(t, c.broker, func(w http.ResponseWriter, _ *http.Request, body string) bool {
			denied := strings.Contains(body, "amount") || strings.Contains(body, "SELECT * ")
			if denied {
				http.Error(w, `{"code":403,"error":"Permission denied."}`, http.StatusForbidden)
			}
			return denied
		})
		d := c.startDecant(t, func(config *app.Config) { config.Broker = []string{broker.URL} })
		view := d.build(t, shopDaily, shop.name)
		d.expect(t, "FULL_REWRITE", "%s", wholeDay)
		for _, query := range []string{wholeDay, "SELECT SUM(total) FROM " + view} {
			if reply := d.query(t, answers.Query{SQL: query, Header: caller}); reply.Status != http.StatusForbidden {
				t.Errorf("%s: %s: %.200s", query, reply.Result(), reply.Body)
			}
		}
		must(t, d.query(t, answers.Query{SQL: "SELECT COUNT(*) FROM " + shop.name, Header: caller}).Err())
	})

	t.Run("that guard actions", func(t *testing.T) {
		controller := pluggedIn(t, c.controller, func(w http.ResponseWriter, r *http.Request, _ string) bool {
			if r.Method != http.MethodGet {
				http.Error(w, `{"code":403,"error":"Access denied to UpdateTableConfig for table: v"}`, http.StatusForbidden)
			}
			return r.Method != http.MethodGet
		})
		d := c.startDecant(t, func(config *app.Config) { config.Controller = controller.URL })
		view, other := d.build(t, shopDaily, shop.name), unique("v")
		d.created = append(d.created, other)
		for _, statement := range []string{
			"CREATE MATERIALIZED VIEW " + other + " " + fmt.Sprintf(shopDaily, shop.name), "ALTER MATERIALIZED VIEW " + view + " PAUSE", "DROP MATERIALIZED VIEW " + view,
		} {
			if reply := d.query(t, answers.Query{SQL: statement, Header: caller}); reply.Status != http.StatusForbidden {
				t.Errorf("%s: HTTP %d: %.200s", statement, reply.Status, reply.Body)
			}
		}
	})

	t.Run("that filter the rows of a caller who may read any table", func(t *testing.T) {
		broker := pluggedIn(t, c.broker, func(w http.ResponseWriter, _ *http.Request, body string) bool {
			filtered := strings.Contains(body, shop.name)
			if filtered {
				_, _ = io.WriteString(w, `{"exceptions":[],"numServersQueried":1,"numServersResponded":1,"rlsFiltersApplied":true}`)
			}
			return filtered
		})
		d := c.startDecant(t, func(config *app.Config) { config.Broker = []string{broker.URL} })
		explain := answers.Query{SQL: "EXPLAIN CREATE MATERIALIZED VIEW v " + fmt.Sprintf(shopDaily, shop.name)}
		must(t, d.query(t, explain).Err())
		const sent = 5
		for range sent {
			must(t, d.query(t, answers.Query{SQL: wholeDay, Header: caller}).Err())
		}
		eventually(t, func() error { // the caller's rights are asked for after the reply
			return unless(d.query(t, explain).Err() != nil, "the view is not refused")
		})
		view := unique("v")
		d.created = append(d.created, view)
		reply := d.query(t, answers.Query{SQL: "CREATE MATERIALIZED VIEW " + view + " " + fmt.Sprintf(shopDaily, shop.name)})
		wantPhrases(t, fmt.Sprint(reply.Err()), "row filter", shop.name, "decant_mv_")
		if got := len(broker.requests("caller")); got != sent+1 {
			t.Errorf("%d queries took %d requests, want one more", sent, got)
		}
		if shapes := d.shapes(t, nil); len(shapes) > 0 {
			t.Errorf("the log has %v, which no view could answer for that caller", shapes)
		}
	})
}
