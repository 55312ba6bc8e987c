package freshness

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"decant/catalog"
	"decant/internal/pinot"
)

// BenchmarkCompare compares one view with a table of 50 segments a day, as each
// view is at a restart and after a change.
func BenchmarkCompare(b *testing.B) {
	for _, buckets := range []int{400, 4000} {
		b.Run(fmt.Sprint("buckets=", buckets), func(b *testing.B) {
			inv := offline()
			entry := builtFrom(inv)
			status := Compare(entry, inv, nil)
			inv.Sealed, entry.Buckets = nil, nil
			for i := range buckets {
				from := float64(i)
				for j := range 50 {
					inv.Sealed = append(inv.Sealed, sealed(pinot.Offline, fmt.Sprint(i, "_", j), from, from+1))
				}
				r := days(from, from+1)
				entry.Buckets = append(entry.Buckets, &catalog.Bucket{Range: r, Fingerprint: status.Fingerprint(r, inv.Sealed[50*i:], false)})
			}
			for b.Loop() {
				if valid := Compare(entry, inv, nil).Count(Valid); valid != buckets {
					b.Fatalf("%d buckets are valid", valid)
				}
			}
		})
	}
}

// BenchmarkListSegments is the part of a scan that grows with the table. The controller is
// simulated, so the time is Decant's alone.
func BenchmarkListSegments(b *testing.B) {
	for _, segments := range []int{20_000, 200_000} {
		b.Run(fmt.Sprint("segments=", segments), func(b *testing.B) {
			replies := listingOf(segments)
			var sent atomic.Int64
			controller := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				written, _ := io.WriteString(w, replies[path.Base(r.URL.Path)]) // the client reports a failure
				sent.Add(int64(written))
			}))
			defer controller.Close()
			address, _ := url.Parse(controller.URL) // the server has printed it
			client := pinot.NewClient(pinot.Config{Controller: address})
			defer client.Close()
			for b.Loop() {
				inv := &Inventory{Table: offline().Table}
				err := inv.listSegments(b.Context(), client, pinot.Cluster{Release: pinot.Release{Major: 1, Minor: 5}})
				if err != nil || inv.Rows != int64(segments) {
					b.Fatalf("the segments have %d rows (%v)", inv.Rows, err)
				}
			}
			b.ReportMetric(float64(sent.Load())/1e6/float64(b.N), "MB/op")
		})
	}
}

// listingOf gives a controller's replies for table t, by the last word of their routes. Each segment has one row.
func listingOf(segments int) map[string]string {
	const record = `{"segment.crc":"%[2]d","segment.creation.time":"1771804800000","segment.download.url":"s3://pinot/segments/t/%[1]s",` +
		`"segment.end.time":"1771891199000","segment.end.time.raw":"1771891199000","segment.index.version":"v3","segment.push.time":"1771891300000",` +
		`"segment.size.in.bytes":"12345678","segment.start.time":"1771804800000","segment.start.time.raw":"1771804800000",` +
		`"segment.time.unit":"MILLISECONDS","segment.total.docs":"1"}`
	var names, servers, records []string
	for i := range segments {
		name := fmt.Sprint("t_OFFLINE_1771804800000_1771891199000_", i)
		names = append(names, strconv.Quote(name))
		servers = append(servers, strconv.Quote(name)+`:{"Server_pinot-server-0_8098":"ONLINE"}`)
		records = append(records, strconv.Quote(name)+":"+fmt.Sprintf(record, name, i))
	}
	return map[string]string{
		"t":          `[{"OFFLINE":[` + strings.Join(names, ",") + "]}]",
		"idealstate": `{"OFFLINE":{` + strings.Join(servers, ",") + "}}",
		"zkmetadata": "{" + strings.Join(records, ",") + "}",
	}
}
