package catalog

import (
	"fmt"
	"slices"
	"testing"

	"decant/catalog/kv"
	"decant/internal/pinot"
)

// BenchmarkOpen reads a whole catalog, as a restart does. Each view has 400 buckets
// of 50 segments.
func BenchmarkOpen(b *testing.B) {
	for name, newStore := range stores {
		for _, views := range []int{20, 200} {
			b.Run(fmt.Sprintf("%s/views=%d", name, views), func(b *testing.B) {
				store := newStore(b)
				largest := fill(b, store, views)
				for b.Loop() {
					if got := open(b, store).Snapshot().Views; len(got) != views || len(got[0].Buckets) != 400 {
						b.Fatal("the catalog was not read whole")
					}
				}
				b.ReportMetric(float64(largest), "bytes/largest-record")
			})
		}
	}
}

// fill writes each view's buckets at once, since publishing them one by one takes minutes.
func fill(b *testing.B, store kv.Store, views int) (largest int) {
	c := open(b, store)
	for i := range views {
		view := newView(pinot.TableName(fmt.Sprint("v", i)))
		want(b, c.Create(b.Context(), view), nil)
		entry, writes := &Entry{View: view}, []kv.Write{put(headKey(view.ID), head{})}
		for n := range 400 {
			entry.Buckets = append(entry.Buckets, newBucket(1+n, 50))
		}
		for buckets := range slices.Chunk(entry.Buckets, pageBuckets) {
			writes = append(writes, entry.writePage(buckets[0].Range.Start))
			largest = max(largest, len(writes[len(writes)-1].Value))
		}
		_, err := store.Commit(b.Context(), writes...)
		want(b, err, nil)
	}
	return largest
}
