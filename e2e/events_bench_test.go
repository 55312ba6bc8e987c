package e2e

import (
	"fmt"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

// BenchmarkChangeIsNoticed replaces an old day's segment, with --zk and no polling, and
// times how long Decant's answer differs after the broker has the new rows.
//
//	go test ./e2e -run '^$' -bench ChangeIsNoticed -benchtime 10x
func BenchmarkChangeIsNoticed(b *testing.B) {
	c := realPinot(b)
	shop := c.newShop(b, "", 3)
	first := shopRows(1)
	shop.upload(b, "first", first)
	d := c.startDecant(b, newCable(b, c.zooKeeper).asZooKeeper, func(config *app.Config) { config.PollInterval = 20 * time.Second })
	view := d.build(b, "REFRESH MANUAL "+shopDaily, shop.name)
	// The range ends before the newest bucket, which is checked with every query.
	query := answers.Query{SQL: fmt.Sprintf("SELECT COUNT(*) FROM %s WHERE ts >= %d AND ts < %d", shop.name, day0, day0+day)}
	var worst time.Duration
	for b.Loop() {
		d.settle(b, "FULL_REWRITE", "%s", query.SQL)
		first = first[1:]
		shop.upload(b, "first", first)
		began := time.Now()
		eventually(b, func() error {
			_, err := d.compare(b, query)
			return err
		})
		worst = max(worst, time.Since(began))
		d.exec(b, "REFRESH MATERIALIZED VIEW %s", view)
	}
	b.ReportMetric(float64(worst.Milliseconds()), "ms-worst")
}
