package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"decant/internal/app"
)

// BenchmarkStreamUpkeep keeps a view of a stream with the real binary and its default
// flags. All rows fall into one bucket, which so grows for the whole run.
//
//	go test ./e2e -run '^$' -bench StreamUpkeep -benchtime 1x
func BenchmarkStreamUpkeep(b *testing.B) {
	const (
		perSecond   = 2000
		segmentRows = 15_000
		segments    = 8
	)
	c := realPinot(b)
	s, broker := c.newStream(b, streamSpec{segmentRows: segmentRows}), newCheckpoint(b, c.broker)
	d, stop := c.serveBinary(b, "--broker", broker.url)
	view := d.build(b, `AS SELECT DATETRUNC('HOUR', ts) AS hr, kind, COUNT(*) AS n, SUM(amount) AS total, DISTINCTCOUNTRAWHLL(id) AS ids
		FROM %s GROUP BY hr, kind`, s.name)
	broker.take()

	var arrivals []time.Time // of each segment in the view
	var early []passage      // the queries that brought the first half there
	var earlySegments int
	pace := time.NewTicker(time.Second / 10)
	defer pace.Stop()
	for began, sent := time.Now(), int64(0); len(arrivals) < segments; <-pace.C {
		due := min(int64(time.Since(began).Seconds()*perSecond), segments*segmentRows)
		s.produce(b, busyRows(sent, due)...)
		sent = due
		for held := d.describe(b, view).materialized() / segmentRows; int64(len(arrivals)) < held; {
			arrivals = append(arrivals, time.Now())
		}
		if early == nil && len(arrivals) >= segments/2 {
			early, earlySegments = broker.take(), len(arrivals)
		}
		if time.Since(began) > 5*time.Minute {
			b.Fatalf("only %d segments reached the view", len(arrivals))
		}
	}
	late := broker.take()
	d.expect(b, rewritten, "SELECT kind, COUNT(*), DISTINCTCOUNTHLL(id) FROM %s GROUP BY kind LIMIT 1000", s.name)
	cores := stop()

	var lags []float64
	for i, committed := range s.commitTimes(b) {
		lags = append(lags, arrivals[i].Sub(committed).Seconds())
	}
	b.Logf("seconds from each commit to the view: %.1f", lags)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slices.Max(lags), "worst-s-to-view")
	b.ReportMetric(slices.Sorted(slices.Values(lags))[segments/2], "median-s-to-view")
	b.ReportMetric(cores, "cores")
	reportReads := func(half string, requests []passage, segments int) {
		rows := float64(segments * segmentRows)
		b.ReportMetric(float64(groupedRows(requests, s.name))/rows, half+"-read/row")
		b.ReportMetric(float64(matchedRows(requests, s.name))/rows, half+"-read+counted/row")
	}
	reportReads("early", early, earlySegments)
	reportReads("late", late, segments-earlySegments)
}

// busyRows makes the rows with ids in [from, to), in 200 groups an hour.
func busyRows(from, to int64) (rows []object) {
	for id := from; id < to; id++ {
		row := streamRow(id, day0+id*100)
		row["kind"] = fmt.Sprint("k", id%200)
		rows = append(rows, row)
	}
	return rows
}

// matchedRows is how many of a table's rows all queries matched, counts and probes included.
func matchedRows(requests []passage, table string) (rows int64) {
	for _, request := range requests {
		if strings.Contains(request.sql, table) {
			rows += request.docs
		}
	}
	return rows
}

// commitTimes gives, in order, when the sealed segments' records were last written.
func (s *stream) commitTimes(t testing.TB) (times []time.Time) {
	t.Helper()
	about, err := s.client.Cluster(t.Context())
	must(t, err)
	var stats map[string]struct{ Mtime int64 }
	must(t, json.Unmarshal(s.call(t, http.MethodGet, fmt.Sprintf("/zk/lsl?path=/%s/PROPERTYSTORE/SEGMENTS/%s_REALTIME", about.Name, s.name), nil), &stats))
	for _, segment := range s.sealed(t) {
		times = append(times, time.UnixMilli(stats[segment.Name].Mtime))
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

var servingLine = regexp.MustCompile(`queries=(\S+) admin=(\S+)`)

// serveBinary builds decant and runs it as a child process. stop ends it, and gives
// the cores that it used on average.
func (c *cluster) serveBinary(t testing.TB, flags ...string) (d *decant, stop func() (cores float64)) {
	t.Helper()
	program := filepath.Join(t.TempDir(), "decant")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, "decant/cmd/decant").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	child := exec.CommandContext(t.Context(), program, append([]string{
		"serve", "--controller", c.controller, "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0",
	}, flags...)...)
	log, err := child.StderrPipe()
	must(t, err)
	must(t, child.Start())
	began, lines := time.Now(), bufio.NewScanner(log)
	for d == nil && lines.Scan() {
		if match := servingLine.FindStringSubmatch(lines.Text()); match != nil {
			d = &decant{App: &app.App{QueryURL: match[1], AdminURL: match[2]}, cluster: c}
		}
	}
	if d == nil {
		t.Fatalf("decant serve ended: %v", child.Wait())
	}
	go func() { _, _ = io.Copy(os.Stderr, log) }()
	eventually(t, func() error {
		status, body := send(t, http.MethodGet, d.QueryURL+"/health", nil, nil)
		return unless(status == http.StatusOK, "%s", body)
	})
	return d, func() float64 {
		d.dropViews(t)
		must(t, child.Process.Signal(os.Interrupt))
		must(t, child.Wait())
		return (child.ProcessState.UserTime() + child.ProcessState.SystemTime()).Seconds() / time.Since(began).Seconds()
	}
}
