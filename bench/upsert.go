package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"decant/internal/local/calls"
	"decant/internal/local/localkafka"
	"decant/internal/local/localpinot"
)

func (r *rig) upserts(ctx context.Context) error { return r.measureUpserts(ctx, 1) }

// upsertsWithReplicas starts a Pinot of its own, since a second server would change every other case.
func (r *rig) upsertsWithReplicas(ctx context.Context) error {
	twin := &rig{options: r.options, today: r.today, binary: r.binary}
	twin.cluster = ""
	defer twin.close()
	if err := twin.startPinot(ctx, &localpinot.Twin{}); err != nil {
		return err
	}
	return twin.measureUpserts(ctx, 2)
}

func (r *rig) measureUpserts(ctx context.Context, replicas int) error {
	c := contest{rig: r, base: "bench_upserts"}
	records := r.history(r.scaled(1_000_000, 3000))
	for i := range records {
		records[i].Correlation = uint64(i)
	}
	topic, err := localkafka.Start("calls", 1)
	if err != nil {
		return err
	}
	defer topic.Close()
	loaded := step("Loading %s", c.base)
	table := calls.NewTable(r.config, c.base)
	defer table.Close()
	defer deleteTable(table)
	if err := table.CreateUpserts(ctx, calls.Settings{"streamConfigs": topic.StreamConfigs(r.release, r.segmentRows(len(records)))}, replicas); err != nil {
		return err
	}
	if err := produce(ctx, topic, records); err != nil {
		return err
	}
	if err := r.awaitRows(ctx, c.base, len(records)); err != nil {
		return err
	}
	recent := records[len(records)-len(records)/r.days():]
	u := updater{rig: r, table: c.base, replicas: replicas, topic: topic, recent: recent, random: rand.New(rand.NewPCG(1, 1))}
	if err := u.update(ctx); err != nil {
		return err
	}
	loaded()
	r.loaded[c.base] = true
	if err := c.startDecant(ctx, false, "day"); err != nil {
		return err
	}
	defer c.decant.stop()
	printQueryHeader("Four weeks until now, %d upserted rows, replication %d", len(records), replicas)
	underUpdates := func(ctx context.Context, k kind) (result, error) { return c.measureInTurns(ctx, k, u.update) }
	return report(ctx, underUpdates, kind{
		name: "Distinct count and sum", shape: tileWithSum, span: r.untilNow,
		count: 2 * r.samples, pace: 2 * dashboardPace, target: target{timesBase: 5, hits: true},
	})
}

// updater lengthens calls of the last day, which lie in sealed segments and in the consuming one.
//
// Pinot's own answer can lack a key, or have it twice, while that key is being replaced.
// So the updates come between the queries, and every query finds the table changed.
type updater struct {
	rig      *rig
	table    string
	replicas int
	topic    *localkafka.Topic
	recent   []calls.Record
	random   *rand.Rand
}

// update changes 20 calls, and waits until the replicas have them.
func (u updater) update(ctx context.Context) error {
	batch := make([]calls.Record, 20)
	for i := range batch {
		call := &u.recent[u.random.IntN(len(u.recent))]
		call.Seconds += 30
		batch[i] = *call
	}
	if err := produce(ctx, u.topic, batch); err != nil {
		return err
	}
	last := batch[len(batch)-1]
	return await(ctx, 2*time.Millisecond, func() error {
		// The broker takes the replicas in turn, and Decant's queries may fall between these.
		for range 4*u.replicas - 3 {
			got, err := u.rig.askNumber(ctx, u.rig.broker, "SELECT SUM(duration) FROM %s WHERE correlationid = '%012x'", u.table, last.Correlation)
			if err != nil {
				return err
			}
			if got != int64(last.Seconds) {
				return fmt.Errorf("call %d lasts %d s, and its update says %d s", last.Correlation, got, last.Seconds)
			}
		}
		return nil
	})
}
