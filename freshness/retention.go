package freshness

import (
	"slices"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// firstEnd is when the first of some segments ends, or zero if there are none.
func firstEnd(segments []Segment) timerange.Instant {
	var first timerange.Instant
	for i := range segments {
		if i == 0 || segments[i].Time.End < first {
			first = segments[i].Time.End
		}
	}
	return first
}

// Outlived lists the buckets that have become history, and are not marked so yet. Pinot leaves no
// sign of why a segment went, so it is taken for retention if the bucket has a segment that is old
// enough. A bucket whose time has not ended follows its table, or it would never get the rows to come.
//
// Where the edition has a later bucket for the range, with consuming rows, that one is listed.
func (s *Status) Outlived(limits pinot.Retention, now time.Time) []*catalog.Bucket {
	if s.Policy.Retention == 0 {
		return nil
	}
	served := make(map[catalog.Hash]bool, len(s.Inventory.Sealed))
	for i := range s.Inventory.Sealed {
		served[s.Inventory.Sealed[i].Hash] = true
	}
	gone := func(segment catalog.Hash) bool { return !served[segment] }
	var outlived []*catalog.Bucket
	for _, bucket := range s.Buckets {
		if bucket.Retained || s.Expired(bucket.Range) || bucket.Range.End > timerange.At(now) {
			continue
		}
		bucket = s.fullest(bucket)
		lastRow := max(bucket.Range.Start, bucket.Fingerprint.FirstEnd-1)
		sound := bucket.Rows() > 0 && bucket.NullIn == ""
		if sound && limits.MayHaveDropped("", lastRow, s.Inventory.Boundary.Start, now) && slices.ContainsFunc(bucket.Fingerprint.Segments, gone) {
			outlived = append(outlived, bucket)
		}
	}
	return outlived
}

// fullest gives the edition's extra for a bucket's range, if that is the later of the two.
func (s *Status) fullest(bucket *catalog.Bucket) *catalog.Bucket {
	for _, extra := range s.Extras() {
		if extra.Range == bucket.Range && extra.Built >= bucket.Built && !extra.Lost {
			return extra
		}
	}
	return bucket
}
