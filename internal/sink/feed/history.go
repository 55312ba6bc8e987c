package feed

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

// A folder or a lake keeps the rows that Pinot's retention drops. Pinot leaves no sign of why a
// segment went, but its retention takes the segment that ends first, and only once that end is old
// enough. So the target records that segment with each bucket, and its copy is final once the
// segment has left the bucket at such an age. Any other change is a correction or a deliberate
// deletion, and reaches the target.

// Provenance is what a target records of where a bucket's rows came from.
type Provenance struct {
	// End is where the bucket ends.
	End timerange.Instant `json:"end"`
	// Segment is the bucket's segment that ends first, if that is known.
	Segment    string            `json:"segment,omitempty"`
	Half       pinot.TableType   `json:"half,omitempty"`
	SegmentEnd timerange.Instant `json:"segmentEnd,omitempty"`
}

// Origin is what a listing knows of the table that its rows come from.
type Origin struct {
	Grain timerange.Grain // of a view's buckets
	// Horizon is where a view's own retention has dropped its buckets up to, or zero.
	Horizon timerange.Instant
	// Boundary is where a hybrid table's REALTIME half takes over.
	Boundary  timerange.Instant
	Retention func() (pinot.Retention, error)
	// Segments are the names of all that the table has, if the buckets are its chunks.
	Segments map[string]bool
}

// Copy is what a target holds of a bucket.
type Copy struct {
	Label Label
	From  Provenance
	// Final says that the target has recorded a verdict of final, which must outlast a change of the retention.
	Final bool
}

// Provenance says where the bucket's rows come from now.
func (b *Bucket) Provenance() Provenance {
	served, all := b.Segments()
	if !all || len(served) == 0 {
		return Provenance{End: b.Range.End}
	}
	first := slices.MinFunc(served, func(a, b pinot.Segment) int { return cmp.Compare(a.Time.End, b.Time.End) })
	return Provenance{End: b.Range.End, Segment: first.Name, Half: first.Type, SegmentEnd: first.Time.End}
}

// ByLabel indexes the listing's buckets.
func (l *Listing) ByLabel() map[Label]*Bucket {
	buckets := make(map[Label]*Bucket, len(l.Buckets))
	for _, b := range l.Buckets {
		buckets[b.Label] = b
	}
	return buckets
}

// IsFinal judges a copy that differs from its bucket, which is nil if the listing has none of that label.
func (o Origin) IsFinal(held Copy, b *Bucket, now time.Time) (bool, error) {
	start, timed := held.Label.Start()
	switch {
	case held.Label == onlyBucket, !timed && o.Segments[held.From.Segment]:
		return false, nil
	case held.Final && b != nil && b.open(now) && held.From.End != 0 && held.From.End != b.Range.End:
		return false, fmt.Errorf("the view's bucket %v would take the place of a shorter one, whose rows Pinot has dropped; "+
			"the sink goes on when that time has ended, or when the view has its old buckets again", b.Range)
	case b != nil && (b.open(now) || b.builtFrom(held.From.Segment)):
		return false, nil
	case held.Final, b == nil && timed && start < o.Horizon:
		return true, nil
	case !timed && held.From.Segment == "":
		return false, nil
	}
	retention, err := o.Retention()
	if err != nil {
		return false, fmt.Errorf("read the base table's retention: %w", err)
	}
	lastRow := held.From.SegmentEnd - 1
	if timed {
		lastRow = max(lastRow, start)
	}
	return retention.MayHaveDropped(held.From.Half, lastRow, o.Boundary, now), nil
}

// open reports whether the bucket's time has yet to end. Such a bucket follows the view,
// or its copy would never get the rows to come.
func (b *Bucket) open(now time.Time) bool { return b.Range.End > timerange.At(now) }

func (b *Bucket) builtFrom(name string) bool {
	served, _ := b.Segments()
	return slices.ContainsFunc(served, func(segment pinot.Segment) bool { return segment.Name == name })
}

// timeOf is the time that some copies of a view's buckets cover.
func (o Origin) timeOf(copies []Copy) timerange.Set {
	var ranges []timerange.Range
	for _, held := range copies {
		start, timed := held.Label.Start()
		if !timed {
			continue
		}
		end := cmp.Or(held.From.End, o.Grain.Step(start).End)
		if !end.Finite() {
			end = start + 1
		}
		ranges = append(ranges, timerange.Range{Start: start, End: end})
	}
	return timerange.NewSet(ranges...)
}

// Spare takes out of the listing what lies in a target's final copies, and gives a test for the
// labels that the target is to leave alone. If a replaced view has other buckets, one that overlaps
// a final copy is not written, and the old ones that it overlaps stay, so that no row is lost or held twice.
func (l *Listing) Spare(final []Copy, now time.Time) (spared func(Label) bool) {
	finalTime := l.Origin.timeOf(final)
	finalLabels := map[Label]bool{}
	for _, held := range final {
		finalLabels[held.Label] = true
	}
	var withheld []timerange.Range
	written := map[Label]bool{}
	l.Buckets = slices.DeleteFunc(slices.Clone(l.Buckets), func(b *Bucket) bool {
		if b.open(now) || len(finalTime.Within(b.Range)) == 0 {
			written[b.Label] = true
			return false
		}
		withheld = append(withheld, b.Range)
		return true
	})
	left := finalTime.Union(timerange.NewSet(withheld...))
	return func(label Label) bool {
		start, timed := label.Start()
		return !written[label] && (finalLabels[label] || timed && left.Has(start))
	}
}
