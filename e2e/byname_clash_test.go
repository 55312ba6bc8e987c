package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

func TestATableMadeUnderAViewsNameIsAnError(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, x := c.newShop(t, "", 1), c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	view := d.build(t, shopDaily, shop.name)
	count := func(name string) answers.Query { return answers.Query{SQL: "SELECT COUNT(*) FROM " + name} }
	// Decant may use a listing of tables that is a moment old.
	awaitClash := func(t *testing.T, name string, pieces ...string) {
		t.Helper()
		eventually(t, func() error {
			reply := d.query(t, count(name))
			return unless(holdsAll(fmt.Sprint(reply.Err()), pieces), "got %.400s, want an error with %q", reply.Body, pieces)
		})
	}

	// Without the controller, the broker says whether there is such a table.
	lift := x.answer(http.StatusServiceUnavailable, nil, "GET /tables ")
	must(t, d.query(t, count(view)).Err())
	table := c.newTable(t, tableSpec{name: view, dimensions: "k STRING"})
	table.upload(t, "rows", []object{{"ts": day0, "k": "a"}})
	pieces := []string{"table " + view, "materialized view " + view, "DROP MATERIALIZED VIEW " + view}
	awaitClash(t, view, pieces...)
	lift()
	d.wantRefusal(t, count(view+"_OFFLINE"), pieces...)
	d.expect(t, rewritten, shopTotals, shop.name)

	d.exec(t, "DROP MATERIALIZED VIEW %s", view)
	d.expect(t, "", "SELECT k FROM %s", view)

	t.Run("a plain view, and another letter case", func(t *testing.T) {
		c.needs(t, 1, 2, "a usable multi-stage engine")
		plain := unique("p")
		d.exec(t, "CREATE VIEW %s AS SELECT city FROM %s", plain, shop.name)
		table := c.newTable(t, tableSpec{name: strings.ToUpper(plain), dimensions: "k STRING"})
		awaitClash(t, plain, "table "+table.name, "view "+plain, "DROP VIEW "+plain)
		table.delete(t)
		eventually(t, func() error { return d.query(t, count(plain)).Err() })
	})
}
