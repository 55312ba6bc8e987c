//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"decant/internal/verify/answers"
)

// BenchmarkCrowd has many clients ask at once for a top ten with an HLL over 90,000 groups,
// first of a Decant with default flags and then of the broker alone. It reports how many
// queries fail, and the most memory that Decant has had resident. It fails if that is over 1.5 GiB.
func BenchmarkCrowd(b *testing.B) {
	const keys, rounds = 90_000, 2
	c := realPinot(b)
	tb := c.newTable(b, tableSpec{dimensions: "k STRING, u INT"})
	for d := range int64(2) {
		var rows []object
		for i := range int64(3 * keys) {
			rows = append(rows, object{"k": fmt.Sprint("key", i%keys), "u": d*3*keys + i, "ts": day0 + d*day + 2*hour})
		}
		tb.upload(b, fmt.Sprint("day", d), rows)
	}
	p := c.startProcess(b, "--controller="+c.controller)
	eventually(b, func() error { return p.query(b, answers.Query{SQL: "SELECT COUNT(*) FROM " + tb.name}).Err() })
	p.build(b, "AS SELECT DATETRUNC('DAY', ts) AS d, k, DISTINCTCOUNTHLL(u) AS users FROM %s GROUP BY 1, 2", tb.name)
	b.Cleanup(func() { p.dropViews(b) })
	topTen := answers.Query{SQL: fmt.Sprintf(
		"SELECT k, DISTINCTCOUNTHLL(u) FROM %s WHERE ts >= %d GROUP BY k ORDER BY 2 DESC LIMIT 10", tb.name, day0)}
	// A plan that waits for a crowded broker times out before it has taken much memory.
	eventually(b, func() error { return unless(fromMemory(p.query(b, topTen)), "the view is not in memory") })

	// crowd gives the number of queries that failed, and of those that a view answered.
	crowd := func(url string, clients int) (float64, float64) {
		var failed, hits atomic.Int64
		var asking sync.WaitGroup
		for range clients {
			asking.Go(func() {
				for range rounds {
					reply, err := answers.Ask(context.Background(), http.DefaultClient, url+"/query/sql", topTen)
					if err != nil || reply.Err() != nil {
						failed.Add(1)
					} else if strings.Contains(reply.Result(), rewritten) {
						hits.Add(1)
					}
				}
			})
		}
		asking.Wait()
		return float64(failed.Load()), float64(hits.Load())
	}
	// Each crowd starts when the servers have worked off the last one.
	awaitCalm := func() { eventually(b, func() error { return c.ask(b, topTen).Err() }) }
	for _, clients := range []int{16, 64, 128} {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			for b.Loop() {
				awaitCalm()
				failed, hits := crowd(p.QueryURL, clients)
				awaitCalm()
				failedAlone, _ := crowd(c.broker, clients)
				b.ReportMetric(hits, "hits")
				b.ReportMetric(failed, "failed")
				b.ReportMetric(failedAlone, "failed-on-broker")
				peak := p.peakMiB(b)
				b.ReportMetric(peak, "peak-MiB")
				if peak > 1536 {
					b.Errorf("Decant had %.0f MiB resident", peak)
				}
			}
		})
	}
}

// peakMiB is the most memory that the process has had resident.
func (p *process) peakMiB(t testing.TB) float64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
	must(t, err)
	kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	must(t, err)
	return kibibytes / 1024
}
