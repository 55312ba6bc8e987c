package iceberg

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"decant/internal/pinot"
	"decant/internal/sink/feed"
	"decant/internal/sink/feed/feedtest"
	"decant/internal/timerange"
)

// load writes the errand's rows as a table's chunks, over 30 days, and prints how the process stands.
func (e errand) load() {
	const chunkRows = 1 << 16
	layout := layoutOf(pinot.Field{Name: "amount", Type: pinot.Double}, pinot.Field{Name: "id", Type: pinot.Long}, pinot.Field{Name: "name", Type: pinot.String})
	list := &feed.Listing{Layout: layout}
	for first := int64(0); first < e.Rows; first += chunkRows {
		list.Buckets = append(list.Buckets, &feed.Bucket{
			Label: feed.ChunkLabel("s", int(first/chunkRows)), Layout: layout,
			Segments: func() ([]pinot.Segment, bool) { return nil, false },
			Read: func(_ context.Context, emit func([]pinot.Value) error) (err error) {
				for id := first; id < min(first+chunkRows, e.Rows) && err == nil; id++ {
					at := feedtest.StartOf(20_000) + timerange.Instant(30*int64(timerange.Day)/e.Rows*id)
					err = emit([]pinot.Value{pinot.Real(float64(id) / 7), pinot.Whole(id), pinot.Text("customer " + strconv.FormatInt(id*7919%1_000_003, 10)), pinot.Time(at)})
				}
				return err
			},
		})
	}
	w := writerFor(e, e.Place, func(context.Context) (*feed.Listing, error) { return list, nil }, time.Now)
	must(e, w.Round(context.Background()))
	if total := openTable(e, w).CurrentSnapshot().Summary.Properties["total-records"]; total != fmt.Sprint(e.Rows) {
		e.Fatalf("the table has %s rows", total)
	}
	status, _ := os.ReadFile("/proc/self/status") // Only Linux has it.
	fmt.Printf("%s", status)
}

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// BenchmarkLoadMemory compares the peak resident memory of a process that loads one million rows, and of one that loads ten.
func BenchmarkLoadMemory(b *testing.B) {
	measure := func(millions int64) float64 {
		began := time.Now()
		status, _ := errand{Place: newFolder(b), Rows: millions * 1_000_000}.inProcess(b)
		match := peakMemory.FindStringSubmatch(status)
		if match == nil {
			b.Skip("this system does not show a process's peak memory")
		}
		kilobytes, _ := strconv.ParseFloat(match[1], 64)
		b.ReportMetric(kilobytes/1024, fmt.Sprintf("MiB-for-%dM", millions))
		b.ReportMetric(time.Since(began).Seconds(), fmt.Sprintf("s-for-%dM", millions))
		return kilobytes
	}
	for b.Loop() {
		if one, ten := measure(1), measure(10); ten > 2*one {
			b.Errorf("ten million rows take %.1f times the memory of one million", ten/one)
		}
	}
}
