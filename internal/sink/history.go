package sink

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// A folder keeps the rows that Pinot's retention drops. Pinot leaves no sign of why a
// segment went, but its retention takes the segment that ends first, and only once that
// end is old enough. So each file names that segment of its bucket, and is final once
// the segment has left the bucket at such an age. Any other change is a correction or a
// deliberate deletion, and reaches the file.

// provenance is what a file records of where its rows came from.
type provenance struct {
	// End is where the file's bucket ends.
	End timerange.Instant `json:"end"`
	// Segment is the bucket's segment that ends first, if that is known.
	Segment    string            `json:"segment,omitempty"`
	Half       pinot.TableType   `json:"half,omitempty"`
	SegmentEnd timerange.Instant `json:"segmentEnd,omitempty"`
}

// origin is what a listing knows of its view's base table.
type origin struct {
	grain timerange.Grain // of the view's buckets
	// boundary is where a hybrid table's REALTIME half takes over.
	boundary  timerange.Instant
	retention func() (pinot.Retention, error)
}

// clockSkew is how far the controller's clock may be ahead of Decant's.
const clockSkew = 10 * time.Minute

// mayHaveExpired reports whether retention can have dropped rows of a file.
func (o origin) mayHaveExpired(start timerange.Instant, from provenance, now time.Time) (bool, error) {
	retention, err := o.retention()
	if err != nil {
		return false, fmt.Errorf("read the base table's retention: %w", err)
	}
	half := from.Half
	oldest := max(start, from.SegmentEnd-1)
	if oldest < o.boundary {
		half = pinot.Offline // which has taken the place of any REALTIME rows
	}
	for limited, period := range retention {
		horizon := timerange.At(now.Add(clockSkew)) - timerange.Instant(period)
		if (half == "" || half == limited) && oldest < horizon {
			return true, nil
		}
	}
	return false, nil
}

// final gives the ranges that the folder keeps as they are.
func (f *folder) final(list *listing, now time.Time) (timerange.Set, error) {
	listed := map[timerange.Instant]*bucket{}
	for _, b := range list.buckets {
		listed[b.start] = b
	}
	var ranges []timerange.Range
	for start, held := range f.files {
		final, err := f.isFinal(start, listed[start], list.origin, now)
		if err != nil {
			return nil, err
		}
		if !final {
			continue
		}
		end := held.from.End
		if end == 0 {
			end = list.origin.grain.Step(start).End
		}
		if !end.Finite() {
			end = start + 1
		}
		ranges = append(ranges, timerange.Range{Start: start, End: end})
	}
	return timerange.NewSet(ranges...), nil
}

// isFinal judges one file against its bucket, which is nil if the view has none there.
// It records a verdict of final, which must outlast a change of the retention.
func (f *folder) isFinal(start timerange.Instant, b *bucket, base origin, now time.Time) (bool, error) {
	held := f.files[start]
	switch {
	case held.FileInfo == nil, !start.Finite():
		return false, nil
	case b != nil && (held.damaged || held.mark == hashOf([]byte(b.stamp)) || b.open(now) || b.builtFrom(held.from.Segment)):
		return false, nil
	case held.final:
		return true, nil
	}
	expired, err := base.mayHaveExpired(start, held.from, now)
	if err != nil || !expired {
		return false, err
	}
	return true, f.markFinal(start)
}

// open reports whether the bucket's time has yet to end. Such a bucket follows the view,
// or its file would never get the rows to come.
func (b *bucket) open(now time.Time) bool { return b.end > timerange.At(now) }

func (b *bucket) builtFrom(name string) bool {
	served, _ := b.segments()
	return slices.ContainsFunc(served, func(segment pinot.Segment) bool { return segment.Name == name })
}

func (b *bucket) provenance() provenance {
	served, all := b.segments()
	if !all || len(served) == 0 {
		return provenance{End: b.end}
	}
	first := slices.MinFunc(served, func(a, b pinot.Segment) int { return cmp.Compare(a.Time.End, b.Time.End) })
	return provenance{End: b.end, Segment: first.Name, Half: first.Type, SegmentEnd: first.Time.End}
}

// segmentsOf gives the segments that a bucket was built from and that are still served
// unchanged, and whether that is all of them.
func segmentsOf(status *freshness.Status, built *catalog.Bucket) (served []pinot.Segment, all bool) {
	for _, segment := range status.Inventory.Sealed {
		if built.Fingerprint.Segments.Has(segment.Hash) {
			served = append(served, segment.Segment)
		}
	}
	return served, len(served) == len(built.Fingerprint.Segments)
}

// leaveFinal takes out of a listing and the holdings what lies in the target's final ranges.
// If a replaced view has other buckets, one that overlaps such a range is not written,
// and the old ones that it overlaps stay, so that no row is lost or held twice.
func leaveFinal(final timerange.Set, list *listing, held map[timerange.Instant]mark, now time.Time) {
	if len(final) == 0 {
		return
	}
	var withheld []timerange.Range
	written := map[timerange.Instant]bool{}
	list.buckets = slices.DeleteFunc(list.buckets, func(b *bucket) bool {
		span := timerange.Range{Start: b.start, End: b.end}
		if b.open(now) || len(final.Within(span)) == 0 {
			written[b.start] = true
			return false
		}
		withheld = append(withheld, span)
		return true
	})
	left := final.Union(timerange.NewSet(withheld...))
	for start := range held {
		if !written[start] && len(left.Within(timerange.Range{Start: start, End: start + 1})) > 0 {
			delete(held, start)
		}
	}
}
