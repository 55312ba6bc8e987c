package e2e

import (
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"testing"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

func TestTheFirstQueryAfterAStartIsAnswered(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, x := c.newShop(t, "", 1), c.newInterceptor(t)
	// The search for brokers that Decant begins at its start is still under way when the query comes.
	var searches atomic.Int64
	x.on(func(_ http.ResponseWriter, r *http.Request) bool {
		if searches.Add(1) > 1 {
			return true
		}
		<-r.Context().Done()
		return false
	}, "GET /v2/brokers/tenants")

	config := app.Defaults(x.controller)
	config.DataDir = t.TempDir()
	config.Listen, config.AdminListen = "127.0.0.1:0", "127.0.0.1:0"
	config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	started, err := app.Start(config)
	must(t, err)
	defer started.Close()
	x.awaitRequests(t, 1, "GET /v2/brokers/tenants")

	totals := answers.Query{SQL: fmt.Sprintf(shopTotals, shop.name)}
	must(t, answers.Diff(c.askAt(t, started.QueryURL+"/query/sql", totals), c.ask(t, totals), answers.Tolerance{AnyOrder: true}))
}
