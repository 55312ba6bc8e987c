package catalog

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"decant/catalog/kv"
	"decant/internal/timerange"
)

// page is neighbouring buckets in one record, since ZooKeeper's reads cost far more
// by the znode than by the byte.
type page []*Bucket

// pageBuckets is about how many buckets a page has room for. It is part of the format.
const pageBuckets = 16

// pageOf numbers the page of the bucket that starts at a time.
func (v *View) pageOf(start timerange.Instant) int64 {
	if v.Bucket.Whole() {
		return 0
	}
	width := v.Bucket.Width + timerange.Span(v.Bucket.Months)*30*timerange.Day
	return timerange.FloorDiv(timerange.FloorDiv(int64(start), int64(width)), pageBuckets)
}

// writePage stores what the entry has in the page that a time falls in.
func (e *Entry) writePage(start timerange.Instant) kv.Write {
	number := e.pageOf(start)
	key := bucketsKey(e.ID) + "/" + strconv.FormatInt(number, 10)
	buckets := slices.DeleteFunc(slices.Clone(e.Buckets), func(b *Bucket) bool { return e.pageOf(b.Range.Start) != number })
	if len(buckets) == 0 {
		return remove(key)
	}
	return put(key, page(buckets))
}

func (c *Catalog) loadBuckets(ctx context.Context, id ID) (buckets []*Bucket, err error) {
	records, err := c.store.List(ctx, bucketsKey(id))
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		p, err := decode[page](record)
		if err != nil {
			return nil, err
		}
		buckets = append(buckets, *p...)
	}
	slices.SortFunc(buckets, func(a, b *Bucket) int { return cmp.Compare(a.Range.Start, b.Range.Start) })
	return buckets, nil
}
