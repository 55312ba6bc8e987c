//go:build linux

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

// upsertJoin is three upsert tables, each a tenth of the one before, and a row view and a grouped view of their join.
// Decant runs with its default flags.
type upsertJoin struct {
	*process
	random        *rand.Rand
	tables        [3]*linked // orders, their customers, and those customers' towns
	rows, grouped followed
}

func (c *cluster) newUpsertJoin(b *testing.B, orders int64) *upsertJoin {
	b.Helper()
	c.needs(b, 1, 5, "what patches need")
	j := &upsertJoin{random: rand.New(rand.NewPCG(1, 1))}
	for i, rows := range []int64{orders, orders / 10, orders / 100} {
		j.tables[i] = c.newLinked(b, j.random, linkedSpec{rows: rows, links: max(rows/10, 1), kinds: 20, segmentRows: 150_000})
	}
	for _, table := range j.tables {
		table.await(b)
	}
	j.process = c.startProcess(b, "--controller="+c.controller, "--poll-interval=2s", "--debounce=5s", "--log-level=debug")
	b.Cleanup(func() { j.dropViews(b) })
	from := fmt.Sprintf("FROM %s o JOIN %s c ON o.link = c.id JOIN %s t ON c.link = t.id", j.tables[0].name, j.tables[1].name, j.tables[2].name)
	began := time.Now()
	j.rows = j.follow(b, "SELECT o.id, o.amount AS a0, c.amount AS a1, t.amount AS a2, t.id AS town, t.kind %s", from)
	j.grouped = j.follow(b, "SELECT t.id AS town, COUNT(*) AS n, MAX(o.amount) AS a0, MAX(c.amount) AS a1, MAX(t.amount) AS a2 %s GROUP BY t.id", from)
	b.Logf("both views were built in %v", time.Since(began).Round(time.Second))
	return j
}

func benchOrders(b *testing.B) int64 {
	var orders int64
	_, err := fmt.Sscan(cmp.Or(os.Getenv("DECANT_PATCH_ORDERS"), "1000000"), &orders)
	must(b, err)
	return orders
}

// BenchmarkPatchLatency changes one row of each table in turn, and times how long a read by name takes to show that.
// It does so at DECANT_PATCH_ORDERS, and at a tenth of that.
func BenchmarkPatchLatency(b *testing.B) {
	const changes = 15
	for _, orders := range []int64{benchOrders(b) / 10, benchOrders(b)} {
		b.Run(fmt.Sprint("orders=", orders), func(b *testing.B) {
			j := realPinot(b).newUpsertJoin(b, orders)
			amount := int64(1000)
			delays := map[string][]float64{}
			for b.Loop() {
				for i := range changes {
					amount++
					for view, delay := range j.timeChange(b, i%3, amount) {
						delays[view] = append(delays[view], delay.Seconds())
					}
				}
			}
			reportSpread(b, delays)
			j.checkTotals(b)
		})
	}
}

// reportSpread reports the median and the greatest of each named list of seconds.
func reportSpread(b *testing.B, samples map[string][]float64) {
	for name, seconds := range samples {
		slices.Sort(seconds)
		b.ReportMetric(seconds[len(seconds)/2], name+"-median-s")
		b.ReportMetric(seconds[len(seconds)-1], name+"-max-s")
	}
}

// timeChange gives an amount to a random order, or to its customer or town, at a random time between Decant's looks.
func (j *upsertJoin) timeChange(b *testing.B, table int, amount int64) map[string]time.Duration {
	ids := []int64{j.random.Int64N(j.tables[0].nextID)}
	for i := range 2 {
		ids = append(ids, j.tables[i].latest[ids[i]]["link"].(int64))
	}
	waiting := map[string]string{
		"rows":    fmt.Sprintf("SELECT a%d FROM %s WHERE id = %d", table, j.rows.name, ids[0]),
		"grouped": fmt.Sprintf("SELECT a%d FROM %s WHERE town = %d", table, j.grouped.name, ids[2]),
	}
	<-time.After(time.Second + time.Duration(j.random.Int64N(int64(time.Second))))
	began := time.Now()
	j.tables[table].write(b, j.tables[table].with(ids[table], object{"amount": amount}))
	delays := map[string]time.Duration{}
	eventually(b, func() error {
		for view, query := range waiting {
			if firstCount(j.query(b, answers.Query{SQL: query})) == amount {
				delays[view] = time.Since(began)
				delete(waiting, view)
			}
		}
		return unless(len(waiting) == 0, "the amount %d does not show in %v", amount, waiting)
	})
	return delays
}

// BenchmarkPatchLoad writes 500 changes a second for DECANT_PATCH_LOAD, which is ten minutes by default. Each is of
// any row of the three tables. It reports the median and the greatest lag in each third of the time, Decant's CPU, and the most segments.
func BenchmarkPatchLoad(b *testing.B) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("DECANT_PATCH_LOAD"), "10m"))
	must(b, err)
	j := realPinot(b).newUpsertJoin(b, benchOrders(b))
	for b.Loop() {
		began, cpuBefore := time.Now(), j.cpuTime(b)
		figures := map[string]float64{}
		lags := map[string][]float64{}
		var written int
		for sampled := began; time.Since(began) < length; <-time.After(100 * time.Millisecond) {
			due := int(time.Since(began).Seconds() * 500)
			j.writeChanges(b, due-written)
			written = due
			if time.Since(sampled) < 2*time.Second {
				continue
			}
			sampled = time.Now()
			third := 1 + min(2, 3*time.Since(began)/length)
			for label, view := range map[string]string{"rows": j.rows.name, "grouped": j.grouped.name} {
				lag, segments := fmt.Sprintf("%s-lag%d", label, third), fmt.Sprintf("%s-segments%d", label, third)
				lags[lag] = append(lags[lag], j.lagOf(b, view).Seconds())
				names, err := j.client.SegmentNames(context.Background(), j.storageOf(b, view), pinot.Offline)
				must(b, err)
				figures[segments] = max(figures[segments], float64(len(names)))
			}
		}
		reportSpread(b, lags)
		figures["cores"] = (j.cpuTime(b) - cpuBefore).Seconds() / time.Since(began).Seconds()
		figures["peak-MiB"] = j.peakMiB(b)
		log, err := os.ReadFile(j.log.Name())
		must(b, err)
		figures["patches"] = float64(bytes.Count(log, []byte("patched the view")))
		figures["rebuilds"] = float64(bytes.Count(log, []byte("rebuilding a view")))
		for name, figure := range figures {
			b.ReportMetric(figure, name)
		}
	}
	j.checkTotals(b)
}

func (j *upsertJoin) writeChanges(b *testing.B, count int) {
	var changes [3][]object
	for range count {
		table := 0
		if row := j.random.IntN(111); row >= 100 {
			table = 1 + row/110
		}
		changes[table] = append(changes[table], j.tables[table].randomChange())
	}
	for i, rows := range changes {
		j.tables[i].write(b, rows...)
	}
}

// lagOf is the age of the time that a read by name says it is as of.
func (j *upsertJoin) lagOf(b *testing.B, view string) time.Duration {
	reply := j.query(b, answers.Query{SQL: "SELECT town FROM " + view + " LIMIT 1"})
	must(b, reply.Err())
	var body struct{ MaterializedView struct{ AsOfMs int64 } }
	must(b, json.Unmarshal(reply.Body, &body))
	return time.Since(time.UnixMilli(body.MaterializedView.AsOfMs))
}

// cpuTime reads the process's times in the user and the kernel, which Linux counts in hundredths of a second.
func (j *upsertJoin) cpuTime(b *testing.B) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", j.command.Process.Pid))
	must(b, err)
	var user, kernel int // in ticks
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:15], " "), &user, &kernel)
	must(b, err)
	return time.Duration(user+kernel) * 10 * time.Millisecond
}

// checkTotals compares the grouped view with its query, and totals of the row view, which is too large for a reply.
func (j *upsertJoin) checkTotals(b *testing.B) {
	for _, table := range j.tables {
		table.await(b)
	}
	j.awaitEqual(b, j.grouped)
	const totals = "SELECT COUNT(*) AS n, SUM(id) AS ids, SUM(a0 * town) AS s0, SUM(a1 * town) AS s1, SUM(a2 * town) AS s2 FROM %s"
	const options = "useMultistageEngine=true;timeoutMs=120000;maxRowsInJoin=10000000"
	afresh := j.ask(b, answers.Query{SQL: fmt.Sprintf(totals, "("+j.rows.query+") AS r"), Options: options})
	must(b, afresh.Err())
	eventually(b, func() error {
		got := rowLines(j.query(b, answers.Query{SQL: fmt.Sprintf(totals, j.rows.name), Options: options}))
		return unless(slices.Equal(got, rowLines(afresh)), "the row view has %v, want %v", got, rowLines(afresh))
	})
}
