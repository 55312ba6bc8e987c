package traffic

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"decant/internal/reason"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// The time that a view saves is measured, never estimated: it is what the broker took for
// queries of the same shape and about the same length of time, less what the view's answer took.

// Timing is how long the broker took for one query of a shape.
type Timing struct {
	// Length is equal for ranges of time that are within a factor of two.
	Length int               `json:"length"`
	Took   time.Duration     `json:"tookNanos"`
	At     timerange.Instant `json:"atMs"`
}

// mostTimings is how many a shape keeps.
const mostTimings = 15

// spoilsTiming lists the reasons that come only after time was spent on something else than the broker's answer.
var spoilsTiming = []reason.Code{
	reason.FreshnessUnknown, reason.AccessDenied, reason.MemoryBusy, reason.QueryFailed, reason.DataChanged, reason.ResultUnsure, reason.InternalError,
}

func lengthOf(query *sql.Select, now timerange.Instant) int {
	return bits.Len64(uint64(longestSpan(query, now) / timerange.Minute))
}

// noteTiming makes a new list, since copies of the shape share the old one.
func (s *Shape) noteTiming(query *sql.Select, q *Query) {
	now := timerange.At(q.Request.Now)
	kept := s.OnBroker[max(0, len(s.OnBroker)-mostTimings+1):]
	s.OnBroker = append(slices.Clip(kept), Timing{Length: lengthOf(query, now), Took: q.Took, At: now})
}

// brokersTime is the median of the recent timings of queries like one, if there are any.
func (s *Shape) brokersTime(query *sql.Select, now timerange.Instant) (took time.Duration, known bool) {
	if len(s.OnBroker) == 0 || query == nil {
		return 0, false
	}
	length := lengthOf(query, now)
	var times []time.Duration
	for _, timing := range s.OnBroker {
		if timing.Length == length && timerange.Span(now-timing.At) <= Retention {
			times = append(times, timing.Took)
		}
	}
	if len(times) == 0 {
		return 0, false
	}
	slices.Sort(times)
	return times[(len(times)-1)/2], true
}

// NoteTiming records what the broker took for a query that was sent only to be timed. It is not counted as traffic.
func (l *Log) NoteTiming(q Query) {
	defer l.lock()()
	compound := compoundOf(&q)
	s := l.shapeFor(&q, compound)
	if s != nil && s.Specimen != "" {
		s.noteTiming(cmp.Or(q.Request.Select, compound), &q)
	}
}
