//go:build unix

package e2e

import (
	"fmt"
	"syscall"
	"testing"

	"decant/internal/verify/answers"
)

func TestSIGTERMDrainsRequests(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, x := c.newShop(t, "", 1), c.newInterceptor(t)
	p := c.startProcess(t, "--controller="+x.controller, "--broker="+x.broker, "--memory=0") // or the plan might ask Pinot nothing
	view := p.build(t, shopDaily, shop.name)
	storage := p.storageOf(t, view)
	release := x.hold("'held'", "GROUP BY")
	asks := func(column, result string) func(*testing.T) {
		return func(t *testing.T) {
			text := fmt.Sprintf("SELECT city, SUM(%s) FROM %s WHERE city <> 'held' GROUP BY city", column, shop.name)
			_, err := p.outcome(t, answers.Query{SQL: text, Options: "timeoutMs=60000"}, result)
			must(t, err)
		}
	}
	together(t, map[string]func(*testing.T){
		"rewritten": asks("amount", rewritten), "forwarded": asks("buyer", "aggregate_missing"),
		"the signal": func(t *testing.T) {
			defer release()
			x.awaitRequests(t, 1, "'held'", "amount")
			x.awaitRequests(t, 1, "'held'", "buyer")
			p.signal(syscall.SIGTERM)
			eventually(t, func() error { return unless(!accepts(p.QueryURL), "Decant still takes connections") })
		},
	})
	must(t, p.command.Wait())
	must(t, c.client.DeleteTable(t.Context(), storage))
}
