package refresh

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"decant/internal/timerange"
)

// progress tracks a view's passes. A failure of a whole pass is kept under
// timerange.Always.
type progress struct {
	mu          sync.Mutex
	done, total int
	failures    map[timerange.Range]Failure
}

func (p *progress) begin(total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done, p.total = 0, total
}

// record notes the outcome of one attempt.
func (p *progress) record(r timerange.Range, err error, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = min(p.done+1, p.total)
	if err == nil {
		delete(p.failures, r)
	} else {
		p.failures[r] = Failure{Range: r, Err: err, At: now, Attempts: p.failures[r].Attempts + 1}
	}
}

// forgetExcept drops the failures of buckets that no longer need building.
func (p *progress) forgetExcept(jobs []job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.failures, func(r timerange.Range, _ Failure) bool {
		return !slices.ContainsFunc(jobs, func(j job) bool { return j.Range == r })
	})
}

// backoff reports whether r has failed, and whether its wait is over.
func (p *progress) backoff(r timerange.Range, now time.Time) (failed, over bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	failure, failed := p.failures[r]
	const first, longest = time.Second, 5 * time.Minute
	return failed, !failed || now.Sub(failure.At) >= min(first<<min(failure.Attempts-1, 20), longest)
}

func (p *progress) report() Progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	failures := slices.SortedFunc(maps.Values(p.failures), func(a, b Failure) int { return cmp.Compare(b.Range.Start, a.Range.Start) })
	return Progress{Done: p.done, Total: p.total, Failures: failures}
}
