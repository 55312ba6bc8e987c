package e2e

import (
	"fmt"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

// BenchmarkAutomaticViews times how long a dashboard of four shapes on two tables takes until each has hit,
// with no DDL, on a real clock and with the default flags. It refreshes every 15 s. Run it with -benchtime 1x.
func BenchmarkAutomaticViews(b *testing.B) {
	c := realPinot(b)
	orders, refunds := c.newSales(b), c.newSales(b)
	d := c.startDecant(b, func(config *app.Config) {
		own := *config
		*config = app.Defaults(c.controller)
		config.DataDir, config.Listen, config.AdminListen, config.Log = own.DataDir, own.Listen, own.AdminListen, own.Log
		config.AutoViews = 20 << 30
	})
	d.forbidAll(b)
	from := day0 + 10*hour + 7
	dashboard := salesDashboard(orders)[:2]
	dashboard = append(dashboard,
		fmt.Sprintf("SELECT channel, DISTINCTCOUNTHLL(shop) FROM %s WHERE ts >= %d AND ts < %d GROUP BY channel ORDER BY channel", refunds.name, from, from+day),
		fmt.Sprintf("SELECT city, MAX(amount) FROM %s GROUP BY city ORDER BY city", refunds.name))

	hit := map[string]bool{}
	began, refreshes := time.Now(), time.Tick(15*time.Second)
	for len(hit) < len(dashboard) {
		if time.Since(began) > 10*time.Minute {
			b.Fatalf("only %d shapes have hit: %+v", len(hit), d.automatic(b, d.header))
		}
		<-refreshes
		for _, query := range dashboard {
			reply, err := d.compare(b, answers.Query{SQL: query})
			must(b, err)
			if reply.Rewritten() {
				hit[query] = true
			}
		}
	}
	b.ReportMetric(time.Since(began).Seconds(), "s/all-hit")
}
