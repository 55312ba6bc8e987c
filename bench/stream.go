package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"decant/internal/clock"
	"decant/internal/local/calls"
	"decant/internal/local/localkafka"
)

// history gives calls from the first day until now, oldest first.
func (r *rig) history(rows int) []calls.Record {
	records := slices.Collect(thousandOrganisations.Records(rows, r.firstDay(), time.Now()))
	slices.SortFunc(records, func(a, b calls.Record) int { return a.Start.Compare(b.Start) })
	return records
}

// segmentRows makes segments of somewhat less than a day, and leaves the last one a third full.
func (r *rig) segmentRows(rows int) int { return 3 * rows / (3*(r.days()+r.days()/7) + 1) }

func produce(ctx context.Context, topic *localkafka.Topic, records []calls.Record) error {
	for batch := range slices.Chunk(records, 5000) {
		rows := make([]map[string]any, len(batch))
		for i, record := range batch {
			rows[i] = record.Row()
		}
		if err := topic.Produce(ctx, "", rows...); err != nil {
			return err
		}
	}
	return nil
}

// write sends 500 calls a second until ctx ends. Each starts later than the one before,
// so the newest time in a table says exactly which of them it has.
func write(ctx context.Context, topic *localkafka.Topic) error {
	const apart = 2 * time.Millisecond
	next := time.Now()
	for clock.Sleep(ctx, 10*apart) == nil {
		now := time.Now()
		batch := slices.Collect(thousandOrganisations.Records(int(now.Sub(next)/apart), next, now))
		for i := range batch {
			batch[i].Start = next
			next = next.Add(apart)
		}
		if err := produce(ctx, topic, batch); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func (r *rig) untilNowOnStream(ctx context.Context) error {
	c := contest{rig: r, base: "bench_stream", star: "bench_stream_star"}
	return r.measureStream(ctx, c, "a stream", r.history(r.streamRows()), (*calls.Table).Create)
}

// untilNowOnHybrid has the month in offline segments, and its last three days in the stream too.
func (r *rig) untilNowOnHybrid(ctx context.Context) error {
	c := contest{rig: r, base: "bench_hybrid", star: "bench_hybrid_star"}
	rowsEach := r.streamRows() / r.days()
	if err := r.loadMonth(ctx, c.base, c.star, rowsEach); err != nil {
		return err
	}
	history := r.history(r.streamRows())
	return r.measureStream(ctx, c, "a hybrid table", history[len(history)-3*rowsEach:], (*calls.Table).AddStream)
}

func (r *rig) streamRows() int { return r.scaled(1_500_000, 3000) }

// subscriber has a table consume the stream that its settings name.
type subscriber func(*calls.Table, context.Context, calls.Settings) error

// measureStream loads its tables in every run, since their Kafka ends with the case.
func (r *rig) measureStream(ctx context.Context, c contest, what string, history []calls.Record, subscribe subscriber) error {
	topic, err := localkafka.Start("calls", 1)
	if err != nil {
		return err
	}
	defer topic.Close()
	loaded := step("Streaming into %s and %s", c.base, c.star)
	for name, index := range map[string]calls.Settings{c.base: {}, c.star: starTree()} {
		table := calls.NewTable(r.config, name)
		defer table.Close()
		defer deleteTable(table)
		index["streamConfigs"] = topic.StreamConfigs(r.release, r.segmentRows(r.streamRows()))
		if err := subscribe(table, ctx, index); err != nil {
			return err
		}
	}
	if err := produce(ctx, topic, history); err != nil {
		return err
	}
	if err := errors.Join(r.awaitRows(ctx, c.base+"_REALTIME", len(history)), r.awaitRows(ctx, c.star+"_REALTIME", len(history))); err != nil {
		return err
	}
	loaded()
	r.loaded[c.base] = true
	if err := c.startDecant(ctx, false, "day", "hour"); err != nil {
		return err
	}
	defer c.decant.stop()

	writing, stopWriting := context.WithCancel(ctx)
	defer stopWriting()
	live := liveContest{contest: c, since: time.Now()}
	written := make(chan error, 1)
	go func() { written <- write(writing, topic) }()
	printQueryHeader("Four weeks until now, %s of %d rows that is being written", what, r.streamRows())
	exact := kind{name: "Distinct count", shape: tile, span: r.untilNow, count: 2 * r.samples, pace: dashboardPace, target: target{timesStar: 1.5, brokerQueries: oneQuery}}
	stale := exact.allowing(time.Second, target{timesStar: 10, brokerQueries: 0.2})
	totals := kind{name: "Count and sum of all", shape: total, span: r.untilNow, count: r.samples, pace: dashboardPace, target: noSlower}
	err = report(ctx, live.measure, exact, stale, totals, totals.allowing(time.Second, noSlower))
	stopWriting()
	return errors.Join(err, <-written)
}

func (k kind) allowing(staleness time.Duration, t target) kind {
	k.name = fmt.Sprintf("The same, `maxStalenessMs = %d`", staleness.Milliseconds())
	k.staleness = staleness
	k.target = t
	return k
}
