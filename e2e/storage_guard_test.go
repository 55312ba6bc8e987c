package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"decant/broker"
	"decant/internal/app"
	"decant/internal/verify/answers"
)

func wantStorageRefused(t *testing.T, what string, reply *answers.Reply) {
	t.Helper()
	if reply.Status != http.StatusForbidden || !strings.Contains(string(reply.Body), "storage") {
		t.Errorf("%s: HTTP %d: %.200s", what, reply.Status, reply.Body)
	}
}

func TestStorageIsRefusedInRequestsThatAreForwardedUnread(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, d := c.newShop(t, "", 1), c.startDecant(t)
	view := d.build(t, shopDaily, shop.name)
	query := "SELECT * FROM " + d.describe(t, view).Definition.StorageTableName
	body, padding := sqlBody(query), strings.Repeat(" ", broker.MaxBody)

	for name, request := range map[string][3]string{
		"before 4 MiB":             {"POST", d.QueryURL + "/query/sql", body + padding},
		"after 4 MiB":              {"POST", d.QueryURL + "/query/sql", padding + body},
		"on the controller":        {"POST", d.AdminURL + "/sql", padding + body},
		"with an escape":           {"POST", d.QueryURL + "/query/sql", padding + strings.Replace(body, "decant", `\u0064ecant`, 1)},
		"with text after the JSON": {"POST", d.QueryURL + "/query/sql", body + " and more"},
		"with a slash":             {"POST", d.QueryURL + "/query/sql/", body},
		"with a parameter":         {"POST", d.AdminURL + "/sql;a=1", body},
		"on both engines":          {"POST", d.QueryURL + "/query/compare", body},
		"by GET with a slash":      {"GET", d.QueryURL + "/query/sql/?sql=" + url.QueryEscape(query)},
		"by GET with a semicolon":  {"GET", d.QueryURL + "/query/sql?sql=" + url.QueryEscape(query) + ";"},
	} {
		wantStorageRefused(t, name, sendRaw(t, request[0], request[1], nil, request[2]))
	}
	totals := sqlBody(fmt.Sprintf(shopTotals, shop.name))
	got, want := sendRaw(t, "POST", d.QueryURL+"/query/sql", nil, padding+totals), sendRaw(t, "POST", c.broker+"/query/sql", nil, totals)
	must(t, answers.Diff(got, want, answers.Tolerance{}))
}

// The user "wide" may read every table but one, and so any storage table.
func TestRightsThatReachStorageButNotItsBase(t *testing.T) {
	t.Parallel()
	c := tokyoPinot(t)
	c.needs(t, 1, 2, "excludeTables")
	c.newShop(t, excludedTable, 1)
	open := c.newShop(t, "", 1)

	t.Run("CREATE refuses", func(t *testing.T) {
		d := c.startDecant(t)
		view := unique("v")
		d.created = append(d.created, view)
		for _, definition := range []string{shopDaily, shopDaily + " HAVING SEGMENTPARTITIONEDDISTINCTCOUNT(buyer) > 1"} {
			reply := d.query(t, answers.Query{SQL: "CREATE MATERIALIZED VIEW " + view + " " + fmt.Sprintf(definition, excludedTable)})
			wantPhrases(t, fmt.Sprint(reply.Err()), "user wide", excludedTable, "list the tables")
		}
		d.exec(t, "CREATE MATERIALIZED VIEW %s REFRESH MANUAL %s", view, fmt.Sprintf(shopDaily, open.name))
	})

	t.Run("where CREATE cannot see them", func(t *testing.T) {
		closed := newWiretap(t, c.broker, func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/appconfigs" {
				w.WriteHeader(http.StatusForbidden)
			}
			return r.URL.Path == "/appconfigs"
		})
		d := c.startDecant(t, func(config *app.Config) { config.Broker = []string{closed.URL} })
		view := d.build(t, shopDaily, excludedTable)
		storage := d.describe(t, view).Definition.StorageTableName
		escaped := sqlBody(`SELECT * FROM U&"\0064` + storage[1:] + `"`) // which the parser reads as the name that it is
		for _, user := range []string{"wide", "admin"} {
			wantStorageRefused(t, "an escaped name", sendRaw(t, "POST", d.QueryURL+"/query/sql", loginAs(user), escaped))
		}
		const subquery = "SELECT COUNT(*) FROM %s WHERE IN_SUBQUERY(city, CONCAT('SELECT ID_SET(city) FROM %s', '%s', '')) = 1"
		for name, body := range map[string]string{
			"a computed name": sqlBody(fmt.Sprintf(subquery, open.name, storage[:3], storage[3:])),
			"an unread body":  sqlBody("SELECT COUNT(*) FROM "+open.name) + strings.Repeat(" ", broker.MaxBody),
		} {
			wantStorageRefused(t, name, sendRaw(t, "POST", d.QueryURL+"/query/sql", loginAs("wide"), body))
			for _, user := range []string{"admin", "limited"} { // one may read the base table, and the other no storage
				got, want := sendRaw(t, "POST", d.QueryURL+"/query/sql", loginAs(user), body), sendRaw(t, "POST", c.broker+"/query/sql", loginAs(user), body)
				if err := answers.Diff(got, want, answers.Tolerance{}); err != nil || got.Result() == "" {
					t.Errorf("%s from %s was not forwarded: %v: %.200s", name, user, err, got.Body)
				}
			}
		}
		_, err := d.outcome(t, answers.Query{SQL: "SELECT COUNT(*) FROM " + open.name, Header: loginAs("wide")}, "no_view")
		must(t, err)
	})
}
