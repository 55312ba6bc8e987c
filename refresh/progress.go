package refresh

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Progress is how this instance's work on a view stands.
type Progress struct {
	// Done and Total count the buckets of the pass under way, if there is one.
	Done, Total int
	Failures    []Failure // newest bucket first
}

// Failure is the last error of a bucket that has not been built since.
type Failure struct {
	Range    timerange.Range
	Err      error
	At       time.Time
	Attempts int
}

func (f Failure) Error() string {
	if f.Range == timerange.Always || f.Range == wholeView {
		return f.Err.Error()
	}
	return fmt.Sprintf("bucket %v: %v", f.Range, f.Err)
}

func (f Failure) Unwrap() error { return f.Err }

// Passing reports whether the failure ends when the cluster has caught up with a change.
func (f Failure) Passing() bool { return errors.Is(f.Err, pinot.ErrUnsettled) }

// rested reports whether the wait before the next attempt is over.
func (f Failure) rested(now time.Time) bool {
	longest := 5 * time.Minute
	if f.Passing() {
		longest = 30 * time.Second
	}
	return f.Attempts == 0 || now.Sub(f.At) >= min(time.Second<<min(f.Attempts-1, 20), longest)
}

// wholeView is the Range of a failure that kept a pass from starting, or from making its edition.
var wholeView timerange.Range

// progress tracks a view's passes.
type progress struct {
	mu          sync.Mutex
	done, total int
	failures    map[timerange.Range]Failure
}

func (p *progress) begin(total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = 0
	p.total = total
}

func (p *progress) advance() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
}

// record notes the outcome of one attempt.
func (p *progress) record(r timerange.Range, err error, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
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
	needed := map[timerange.Range]bool{wholeView: true}
	for _, j := range jobs {
		needed[j.Range] = true
	}
	maps.DeleteFunc(p.failures, func(r timerange.Range, _ Failure) bool { return !needed[r] })
}

// failure gives r's failure, which has no Attempts if there is none.
func (p *progress) failure(r timerange.Range) Failure {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failures[r]
}

// anyBucket reports whether a bucket has failed.
func (p *progress) anyBucket() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.failures) > min(p.failures[wholeView].Attempts, 1)
}

// firstOf gives the failure of one of jobs, or nil. One that will pass comes first,
// so that REFRESH waits for it before it gives up.
func (p *progress) firstOf(jobs []job) (first error) {
	for _, j := range jobs {
		failure := p.failure(j.Range)
		if failure.Passing() {
			return failure
		}
		if failure.Attempts > 0 && first == nil {
			first = failure
		}
	}
	return first
}

func (p *progress) report() Progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	failures := slices.SortedFunc(maps.Values(p.failures), func(a, b Failure) int { return cmp.Compare(b.Range.Start, a.Range.Start) })
	return Progress{Done: p.done, Total: p.total, Failures: failures}
}
