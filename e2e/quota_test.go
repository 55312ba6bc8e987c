package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"decant/internal/verify/answers"
)

// The newest bucket costs a leg and a proof, which is twice what the client's query would.
// A build and the probes draw on the same quota.
func TestAClientWithinTheQuotaIsNeverRefused(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, d := c.newShop(t, "", 1), c.startDecant(t)
	view := d.build(t, shopDaily, shop.name)
	totals := answers.Query{SQL: fmt.Sprintf(shopTotals, shop.name)}
	d.settle(t, "SPLIT_REWRITE", "%s", totals.SQL)

	shop.config["quota"] = object{"maxQueriesPerSecond": "5"}
	shop.call(t, http.MethodPut, "/tables/"+shop.name, shop.config)
	eventually(t, func() error {
		for range 20 {
			if strings.Contains(string(c.ask(t, totals).Body), "exceeds query quota") {
				return nil
			}
		}
		return fmt.Errorf("the broker does not apply the quota of %s yet", shop.name)
	})
	time.Sleep(1200 * time.Millisecond) // in which the broker forgets those queries

	shop.push(t, "next_day", shopRows(2)[144:])
	hits := 0
	for i := range 28 {
		pause := time.After(time.Second / 4)
		reply := d.query(t, totals)
		if err := reply.Err(); err != nil {
			t.Errorf("query %d: %s: %v", i, reply.Result(), err)
		}
		if strings.Contains(reply.Result(), rewritten) {
			hits++
		}
		<-pause
	}
	t.Logf("views answered %d of 28 queries", hits)
	d.awaitBuckets(t, view, 2, 0)
	eventually(t, func() error {
		time.Sleep(time.Second) // the comparison is a query too
		_, err := d.outcome(t, totals, rewritten)
		return err
	})
}
