package e2e

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"decant/internal/access"
	"decant/internal/app"
	"decant/internal/verify/answers"
)

func TestOtherSitesMayOnlyQuery(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, d := c.newShop(t, "", 1), c.startDecant(t, func(config *app.Config) { config.TrustedOrigin = []string{"https://tools.example"} })
	view := d.build(t, shopDaily, shop.name)
	drop, insert := "DROP MATERIALIZED VIEW "+view, "SET taskName = 'x'; INSERT INTO "+shop.name+" FROM FILE 'nothing'"

	for browser, header := range map[string]http.Header{
		"new": {"Origin": {"https://elsewhere.example"}, "Sec-Fetch-Site": {"cross-site"}},
		"old": {"Origin": {"https://elsewhere.example"}},
	} {
		for _, request := range [][3]string{
			{"POST", d.QueryURL + "/query/sql", sqlBody(drop)}, {"POST", d.QueryURL + "/query", sqlBody(drop)},
			{"POST", d.AdminURL + "/sql", sqlBody(drop)}, {"POST", d.AdminURL + "/sql/ddl", sqlBody(drop)},
			{"POST", d.AdminURL + "/sql", sqlBody(insert)}, {"GET", d.AdminURL + "/sql?sql=" + url.QueryEscape(insert)},
			{"POST", d.AdminURL + "/%73ql", sqlBody(insert)}, {"POST", d.AdminURL + "/sql/", sqlBody(insert)},
			{"DELETE", d.AdminURL + "/materializedViews/" + view + "_OFFLINE"}, {"DELETE", d.AdminURL + "/tables/" + shop.name},
		} {
			if reply := sendRaw(t, request[0], request[1], header, request[2]); reply.Status != http.StatusForbidden || !strings.Contains(string(reply.Body), "--trusted-origin") {
				t.Errorf("%s browser, %v: HTTP %d: %s", browser, request, reply.Status, reply.Body)
			}
		}
		for decantURL, pinotURL := range map[string]string{d.QueryURL + "/query/sql": c.broker + "/query/sql", d.AdminURL + "/sql": c.controller + "/sql"} {
			for query, result := range map[string]string{shopTotals: rewritten, "SELECT MAX(buyer + 1) FROM %s": "_missing", "SELECT COUNT(*) FROM %s WHERE": "not_parsed"} {
				body := sqlBody(fmt.Sprintf(query, shop.name))
				got, want := sendRaw(t, "POST", decantURL, header, body), sendRaw(t, "POST", pinotURL, header, body)
				if err := answers.Diff(got, want, answers.Tolerance{}); err != nil || !strings.Contains(got.Result(), result) {
					t.Errorf("%s browser, %s at %s: %s, %v", browser, query, decantURL, got.Result(), err)
				}
			}
		}
	}
	for _, header := range []http.Header{
		{"Origin": {d.AdminURL}, "Sec-Fetch-Site": {"same-origin"}}, {"Origin": {d.AdminURL}}, {"Origin": {"https://tools.example"}, "Sec-Fetch-Site": {"cross-site"}},
	} {
		for _, route := range []string{"/sql", "/sql/ddl"} {
			must(t, sendRaw(t, "POST", d.AdminURL+route, header, sqlBody("ALTER MATERIALIZED VIEW "+view+" RESUME")).Err())
		}
	}

	t.Run("no DDL on the broker", func(t *testing.T) {
		for _, statement := range []string{drop, "REFRESH MATERIALIZED VIEW " + view, "ALTER MATERIALIZED VIEW " + view + " PAUSE", "CREATE MATERIALIZED VIEW v " + fmt.Sprintf(shopDaily, shop.name)} {
			if reply := d.askAt(t, d.QueryURL+"/query/sql", answers.Query{SQL: statement}); reply.Status != http.StatusForbidden || !strings.Contains(string(reply.Body), "--ddl-on-broker") {
				t.Errorf("%s: HTTP %d: %s", statement, reply.Status, reply.Body)
			}
		}
		d.exec(t, "SHOW CREATE MATERIALIZED VIEW %s", view)
		d.exec(t, "EXPLAIN REWRITE "+shopTotals, shop.name)
		d.settle(t, rewritten, shopTotals, shop.name)
		must(t, d.askAt(t, d.AdminURL+"/sql", answers.Query{SQL: drop}).Err())
	})
}

func TestACatalogWithALogin(t *testing.T) {
	t.Parallel()
	c, log := realPinot(t), &journal{}
	shop, line := c.newShop(t, "", 1), newCable(t, c.zooKeeper)
	d := c.startDecant(t, line.asZooKeeper, log.record, func(config *app.Config) { config.ZKAuth = "decant:secret" })
	view := d.build(t, shopDaily, shop.name)
	line.cut(false) // the login must outlive the connection
	eventually(t, func() error {
		return d.query(t, answers.Query{SQL: "ALTER MATERIALIZED VIEW " + view + " PAUSE"}).Err()
	})

	stranger := c.startDecant(t, line.asZooKeeper, log.record, func(config *app.Config) { config.ZKAuth = "decant:no secret" })
	wantPhrases(t, fmt.Sprint(stranger.query(t, answers.Query{SQL: "DROP MATERIALIZED VIEW " + view}).Err()), "cannot read the catalog", "--zk-credentials")
	stranger.expect(t, "freshness_unknown", shopTotals, shop.name)
	d.settle(t, rewritten, shopTotals, shop.name)
	if strings.Contains(log.String(), "secret") {
		t.Errorf("a password is in the log:\n%s", log)
	}
}

// Pinot's users are fixed when it starts, so the test revokes a right by turning one
// caller into another on the way to the broker.
func TestARevokedRightStopsWorking(t *testing.T) {
	t.Parallel()
	c := tokyoPinot(t)
	var revoked atomic.Bool
	var skipped atomic.Int64
	broker := newWiretap(t, c.broker, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get(tapHeader) != "" && revoked.Load() {
			maps.Copy(r.Header, loginAs("denied"))
		}
		return false
	})
	shop, d := c.newShop(t, "", 2), c.startDecant(t, func(config *app.Config) {
		config.Broker, config.Now = []string{broker.URL}, func() time.Time { return time.Now().Add(time.Duration(skipped.Load())) }
	})
	view, caller := d.build(t, shopDaily, shop.name), loginAs("admin")
	caller.Set(tapHeader, "caller")
	// The view alone answers, so nothing is sent in the caller's name.
	query := answers.Query{SQL: fmt.Sprintf("SELECT SUM(amount) FROM %s WHERE ts >= %d AND ts < %d", shop.name, day0, day0+day), Header: caller}
	_, err := d.outcome(t, query, "FULL_REWRITE")
	must(t, err)

	revoked.Store(true)
	skipped.Store(int64(access.Remembered))
	for _, query.SQL = range []string{query.SQL, "SELECT SUM(total) FROM " + view, "SHOW CREATE MATERIALIZED VIEW " + view} {
		if reply := d.query(t, query); reply.Err() == nil || reply.ResultTable.Rows != nil {
			t.Errorf("%s: %s: %s", query.SQL, reply.Result(), reply.Body)
		}
	}
}

func TestNoSecretIsShown(t *testing.T) {
	t.Parallel()
	c, log := tokyoPinot(t), &journal{}
	var down atomic.Bool
	drop := func(http.ResponseWriter, *http.Request) bool {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		return false
	}
	controller, broker := newWiretap(t, c.controller, drop), newWiretap(t, c.broker, drop)
	shop, d := c.newShop(t, "", 1), c.startDecant(t, log.record, verifyAll, func(config *app.Config) {
		config.Controller, config.Broker, config.Credentials = controller.URL, []string{broker.URL}, "admin:secret"
	})
	view := d.build(t, shopDaily, shop.name)
	totals := fmt.Sprintf(shopTotals, shop.name)
	d.corrupt(t, view, "total")
	d.verdictOn(t, answers.Query{SQL: totals}, rewritten)

	for user, sees := range map[string]bool{"admin": true, "denied": false, "unknown": false} {
		scraped := d.scrape(t, loginAs(user))
		if strings.Contains(fmt.Sprint(scraped), view) != sees || strings.Contains(fmt.Sprint(scraped), shop.name) || scraped["decant_quarantined_views"] != 1 {
			t.Errorf("%s scrapes %v", user, scraped)
		}
		if script, err := d.export(t, d.AdminURL, user+":secret"); strings.Contains(script, view) != sees || (err == nil) != sees {
			t.Errorf("%s exports %q, %v", user, script, err)
		}
	}

	callers := []http.Header{loginAs("admin"), loginAs("denied"), loginAs("unknown"), {"Authorization": {"Bearer secret"}, "Cookie": {"id=secret"}}}
	var shown strings.Builder
	for _, outage := range []bool{false, true} {
		down.Store(outage)
		for _, header := range callers {
			for _, statement := range []string{totals, "SELECT * FROM " + view, "SELEKT", "EXPLAIN REWRITE " + totals, "SHOW CREATE MATERIALIZED VIEW " + view, "REFRESH MATERIALIZED VIEW " + view} {
				reply := d.query(t, answers.Query{SQL: statement, Header: header})
				fmt.Fprintln(&shown, reply.Header, string(reply.Body))
			}
			for _, path := range []string{"/metrics", "/health", "/tables", "/tables/" + view, "/materializedViews", "/materializedViews/" + view + "_OFFLINE"} {
				reply := sendRaw(t, "GET", d.AdminURL+path, header, "")
				fmt.Fprintln(&shown, reply.Header, string(reply.Body))
			}
		}
	}
	down.Store(false)
	wantPhrases(t, log.String(), "quarantined", "cannot reach Pinot", "forwarding")
	secrets := []string{"secret"}
	for _, user := range []string{"admin", "denied", "unknown"} {
		secrets = append(secrets, base64.RawStdEncoding.EncodeToString([]byte(user+":secret")))
	}
	for line := range strings.Lines(shown.String() + log.String()) {
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(line, secret) }) {
			t.Errorf("a secret is in %s", line)
		}
	}
}
