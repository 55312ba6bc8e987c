package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"decant/internal/app"
)

// BenchmarkIdle measures what a Decant with default flags asks of Pinot for one table with one
// view, in a minute with no query and no change. ZooKeeper's own traffic is not counted.
func BenchmarkIdle(b *testing.B) {
	c := realPinot(b)
	s := c.newBatch(b, nil)
	for i := range int64(4) {
		s.upload(b, fmt.Sprint("day", i), dayRows(i, 0))
	}
	for name, watches := range map[string]bool{"events": true, "counters": false} {
		b.Run(name, func(b *testing.B) {
			controller, broker := newCheckpoint(b, c.controller), newCheckpoint(b, c.broker)
			d := c.startDecant(b, controller.asController, broker.asBroker, func(config *app.Config) {
				config.PollInterval = app.Defaults(c.controller).PollInterval
				config.DiscoverZK = watches
			})
			s.hourlyView(b, d, "")
			controller.awaitNoScans(b, "/segments/"+s.name)
			for b.Loop() {
				controller.take()
				broker.take()
				time.Sleep(time.Minute)
				reportTraffic(b, "controller", controller.take())
				reportTraffic(b, "broker", broker.take())
			}
		})
	}
}

func reportTraffic(b *testing.B, to string, requests []passage) {
	replied := 0
	byRoute := map[string]int{}
	for _, request := range requests {
		replied += request.size
		route, _, _ := strings.Cut(request.url, "?")
		byRoute[route]++
	}
	b.Log(to, byRoute)
	b.ReportMetric(float64(len(requests)), to+"-requests/min")
	b.ReportMetric(float64(replied)/1024, to+"-KiB/min")
}
