package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"decant/internal/local/calls"
	"decant/internal/verify/answers"
)

// side is one way to ask.
type side struct{ name, server, table string }

func (r *rig) sides() []side {
	broker := r.cluster.BrokerURL
	return []side{{"base table", broker, baseTable}, {"star-tree", broker, starTable}, {"Decant", r.decantURL, baseTable}}
}

// serial numbers the queries, so that none is sent to one side twice.
var serial atomic.Int64

func next() int { return int(serial.Add(1)) }

// sample is one side's replies to one kind of query.
type sample struct {
	replies  []*answers.Reply
	pinotCPU time.Duration
}

func (s sample) percentile(p int) time.Duration {
	times := make([]time.Duration, len(s.replies))
	for i, reply := range s.replies {
		times[i] = reply.Took
	}
	slices.Sort(times)
	return times[len(times)*p/100]
}

func (s sample) String() string {
	var scanned int64
	for _, reply := range s.replies {
		scanned += reply.NumDocsScanned
	}
	return fmt.Sprintf("%.2f / %.2f ms, %d rows", millis(s.percentile(50)), millis(s.percentile(99)), scanned/int64(len(s.replies)))
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

// take sends each side the same new queries, and checks every answer against the first side's.
func (r *rig) take(ctx context.Context, k kind, sides []side, count int) ([]sample, error) {
	turn := count
	if k.forwarded {
		// The sides differ by less than Pinot drifts, so they alternate, and for longer.
		turn, count = 1, 10*count
	}
	first := int(serial.Add(int64(count))) - count + 1
	samples := make([]sample, len(sides))
	for round := range count / turn {
		for i := range sides {
			if round%2 == 1 {
				i = len(sides) - 1 - i
			}
			if err := r.takeTurn(ctx, k, sides[i], first+round*turn, turn, &samples[i]); err != nil {
				return nil, fmt.Errorf("%s: %w", sides[i].name, err)
			}
		}
	}
	for i, s := range samples {
		for j, reply := range s.replies {
			if err := answers.Diff(reply, samples[0].replies[j], answers.Tolerance{}); err != nil {
				return nil, fmt.Errorf("%s: %s: %w", sides[i].name, k.text(sides[i].table, first+j), err)
			}
		}
	}
	return samples, nil
}

func (r *rig) takeTurn(ctx context.Context, k kind, s side, first, count int, into *sample) error {
	before := cpuTime(r.cluster.PID())
	for n := first; n < first+count; n++ {
		reply, err := r.ask(ctx, s.server, k.text(s.table, n))
		if err != nil {
			return err
		}
		if s.server == r.decantURL && reply.Rewritten() == k.forwarded {
			return fmt.Errorf("%s: the result is %s", k.text(s.table, n), reply.Result())
		}
		into.replies = append(into.replies, reply)
	}
	into.pinotCPU += cpuTime(r.cluster.PID()) - before
	return nil
}

func (r *rig) measureLatency(ctx context.Context) error {
	kinds := slices.Concat(aligned, []kind{ragged, unserved})
	progress("Warming up the JVM")
	for _, k := range kinds {
		if _, err := r.take(ctx, k, r.sides(), r.Samples); err != nil {
			return err
		}
	}
	fmt.Print("\n| Query (median / p99, rows scanned) | Base table | Star-tree | Decant | Against base | Against star-tree |\n|---|---|---|---|---|---|\n")
	var cpu [3]time.Duration
	for _, k := range kinds {
		s, err := r.take(ctx, k, r.sides(), r.Samples)
		if err != nil {
			return err
		}
		decant := s[2].percentile(50)
		fmt.Printf("| %s | %v | %v | %v | %.2f× | %.2f× |\n", k.name, s[0], s[1], s[2], ratio(s[0].percentile(50), decant), ratio(s[1].percentile(50), decant))
		for i := range cpu {
			if !k.forwarded {
				cpu[i] += s[i].pinotCPU
			}
		}
	}
	each := func(total time.Duration) float64 { return millis(total) / float64(r.Samples) }
	fmt.Printf("\nPinot's CPU time for one of each served query: %.0f ms on the base table, %.0f ms on the star-tree, %.1f ms behind Decant (%.0f× less).\n",
		each(cpu[0]), each(cpu[1]), each(cpu[2]), ratio(cpu[0], cpu[2]))
	return nil
}

const clients = 16

// measureThroughput checks one of Decant's answers in 500 afterwards, since the
// broker would need hours for all of them.
func (r *rig) measureThroughput(ctx context.Context) error {
	fmt.Printf("\n| Aligned mix, %d clients | Queries a second | Pinot's cores | Decant's cores |\n|---|---|---|---|\n", clients)
	for _, s := range r.sides() {
		began, pinotBefore, decantBefore := time.Now(), cpuTime(r.cluster.PID()), cpuTime(r.decant.Process.Pid)
		count, kept, err := r.hammer(ctx, s)
		if err != nil {
			return err
		}
		took := time.Since(began)
		fmt.Printf("| %s | %.0f | %.2f | %.2f |\n", s.name, float64(count)/took.Seconds(),
			ratio(cpuTime(r.cluster.PID())-pinotBefore, took), ratio(cpuTime(r.decant.Process.Pid)-decantBefore, took))
		for text, got := range kept {
			want, err := r.ask(ctx, r.cluster.BrokerURL, text)
			if err == nil {
				err = answers.Diff(got, want, answers.Tolerance{})
			}
			if err != nil {
				return fmt.Errorf("%s: %w", text, err)
			}
		}
	}
	return nil
}

func (r *rig) hammer(ctx context.Context, s side) (count int64, kept map[string]*answers.Reply, err error) {
	var done atomic.Int64
	var mu sync.Mutex
	kept = map[string]*answers.Reply{}
	group, ctx := errgroup.WithContext(ctx)
	end := time.Now().Add(r.Load)
	for range clients {
		group.Go(func() error {
			for time.Now().Before(end) {
				n := next()
				text := "SET timeoutMs = 60000; " + aligned[n/2%len(aligned)].text(s.table, n)
				reply, err := r.ask(ctx, s.server, text)
				if err != nil {
					return err
				}
				if done.Add(1)%500 == 0 && s.server == r.decantURL {
					mu.Lock()
					kept[text] = reply
					mu.Unlock()
				}
			}
			return nil
		})
	}
	err = group.Wait()
	return done.Load(), kept, err
}

func (r *rig) measureLongRange(ctx context.Context) error {
	sides := []side{{"base table", r.cluster.BrokerURL, longTable}, {"Decant", r.decantURL, longTable}}
	var medians []time.Duration
	for _, length := range []int{28, longDays - 4} {
		span := func(int) string { return between(calls.Day(0), calls.Day(length)) }
		samples, err := r.take(ctx, kind{text: tileOver(span)}, sides, 3*r.Samples)
		if err != nil {
			return err
		}
		medians = append(medians, samples[1].percentile(50))
	}
	fmt.Printf("\nThe tile on a table of %d days: %.2f ms for 4 weeks, %.2f ms for 13 months (%.1f×).\n",
		longDays, millis(medians[0]), millis(medians[1]), ratio(medians[1], medians[0]))
	return nil
}

func (r *rig) reportMemory(context.Context) error {
	fmt.Printf("\nDecant's peak resident memory: %d MiB.\n", peakMemory(r.decant.Process.Pid)>>20)
	return nil
}
