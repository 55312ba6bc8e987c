package refresh

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/clock"
	"decant/internal/quirk"
	"decant/internal/timerange"
)

// A long pass posts its builds on a board. The holder of the lease takes them newest first, and
// other instances oldest first. The holder does itself whatever they fail at, or are slow with.

// leastShared is the number of builds from which a pass is worth sharing.
const leastShared = 8

// spanOf is the time of a build's jobs, which come newest first.
func spanOf(build []job) timerange.Range {
	return timerange.Range{Start: build[len(build)-1].Range.Start, End: build[0].Range.End}
}

// shareable lists the time of each build that another instance may do: those that read nothing but
// sealed segments. It lists none if the view limits its builds, or if uploads from two machines may get mixed up.
func (w *worker) shareable(ctx context.Context, p *pass, builds [][]job) []timerange.Range {
	status := p.status
	if w.config.LeasePatience == 0 || status.Inputs != nil || status.Policy.MaxBuilds > 0 || len(builds) < leastShared {
		return nil
	}
	cluster, err := w.config.Monitor.Cluster(ctx)
	if err != nil || !cluster.Release.Has(quirk.KeepsUploadsApart) {
		return nil
	}
	var spans []timerange.Range
	for _, build := range builds {
		if build[0].extend == nil && !w.withdraws(p, build[0]) {
			spans = append(spans, spanOf(build))
		}
	}
	return spans
}

// sharedPass is the holder's side of a board.
type sharedPass struct {
	board   *catalog.Board
	numbers map[timerange.Range]int // of the builds on the board

	mu        sync.Mutex
	elsewhere [][]job       // the builds that others have claimed
	slowest   time.Duration // of the holder's own builds
}

// runShared is runBuilds with the help of other instances. It gives the builds that are left to do.
func (w *worker) runShared(ctx context.Context, p *pass, builds [][]job, spans []timerange.Range) ([][]job, error) {
	board, err := p.lease.Post(ctx, spans)
	if err != nil {
		return nil, err
	}
	defer w.takeDown(ctx, board)
	s := &sharedPass{board: board, numbers: map[timerange.Range]int{}}
	for number, span := range spans {
		s.numbers[span] = number
	}
	left := make([][][]job, len(builds))
	err = w.inSlots(ctx, p, len(builds), func(i int) {
		if s.claim(ctx, builds[i]) {
			began := w.config.Now()
			left[i] = w.runBuild(ctx, p, builds[i])
			s.noteOwn(w.config.Now().Sub(began))
		}
	})
	if err != nil {
		return nil, err
	}
	deadline := w.config.Now().Add(max(2*s.slowest, w.config.LeasePatience))
	unfinished := slices.DeleteFunc(s.elsewhere, func(build []job) bool {
		return w.publishHandedIn(ctx, p, build, w.awaitOutcome(ctx, board, s.numbers[spanOf(build)], deadline))
	})
	return append(slices.Concat(left...), unfinished...), ctx.Err()
}

// claim reports whether the holder is to do a build. In doubt it does, since a second build does no harm.
func (s *sharedPass) claim(ctx context.Context, build []job) bool {
	number, posted := s.numbers[spanOf(build)]
	if !posted {
		return true
	}
	claimed, err := s.board.Claim(ctx, number)
	if claimed || err != nil {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.elsewhere = append(s.elsewhere, build)
	return false
}

func (s *sharedPass) noteOwn(took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slowest = max(s.slowest, took)
}

// awaitOutcome gives the buckets that are handed in for a build by a deadline, if any are.
func (w *worker) awaitOutcome(ctx context.Context, board *catalog.Board, number int, deadline time.Time) []*catalog.Bucket {
	for {
		buckets, done, _ := board.Outcome(ctx, number) // a failure counts as no buckets
		if done || w.config.Now().After(deadline) || clock.Sleep(ctx, tick) != nil {
			return buckets
		}
	}
}

// publishHandedIn reports whether it has published another instance's buckets for a build.
func (w *worker) publishHandedIn(ctx context.Context, p *pass, build []job, buckets []*catalog.Bucket) bool {
	if !fulfil(p.status, build, buckets) {
		return false
	}
	if w.publish(ctx, p, buckets) != nil {
		return false
	}
	w.noteBuilt(build)
	return true
}

// fulfil reports whether some buckets are what a build would have given. The other instance has
// an inventory of its own, and an edition must be of the pass's.
func fulfil(status *freshness.Status, build []job, buckets []*catalog.Bucket) bool {
	compared := status.Recompare(buckets, status.Inventory)
	slices.Reverse(compared)
	return slices.EqualFunc(build, compared, func(j job, bucket freshness.Bucket) bool {
		sources := status.Fingerprint(j.Range, status.Sources(j.Range), false).Segments
		return bucket.Range == j.Range && bucket.State() == freshness.Valid && slices.Equal(bucket.Fingerprint.Segments, sources)
	})
}

func (w *worker) takeDown(ctx context.Context, board *catalog.Board) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := board.TakeDown(ctx); err != nil {
		w.config.Log.Debug("the board of a pass stays until the next one", "view", w.name(), "error", err)
	}
}

// passOrHelp makes a pass that fell due or, if another instance is making it, takes on some of its builds.
func (w *worker) passOrHelp(ctx context.Context, why occasion) {
	err := w.unattended(ctx, why)
	if errors.Is(err, catalog.ErrLeaseHeld) && w.help(ctx) {
		return
	}
	w.report(ctx, err)
}
