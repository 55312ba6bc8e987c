package main

import (
	"context"
	"fmt"
	"time"

	"decant/internal/clock"
	"decant/internal/local/calls"
)

// manySegments has 14 months of small segments, twelve to a day.
func (r *rig) manySegments(ctx context.Context) error {
	const every = 2 * time.Hour
	table := copies{
		table: "bench_segments", generator: calls.Generator{Seed: 1},
		segments: r.scaled(5040, 12*r.days()), rowsEach: 500, every: every, filled: every, end: time.Now().Truncate(every),
	}
	if err := r.loadCopies(ctx, table); err != nil {
		return err
	}
	if err := r.askManySegments(ctx, table); err != nil {
		return err
	}
	printHeader("Idle on the same table", "From the controller", "Broker queries", "Decant's cores", "Target")
	if err := r.reportIdle(ctx, table.table, "Watching ZooKeeper", true); err != nil {
		return err
	}
	return r.reportIdle(ctx, table.table, "Asking the controller", r.keeps(), "--discover-zk=false")
}

// askManySegments leaves its view for the Decants that follow.
func (r *rig) askManySegments(ctx context.Context, table copies) error {
	d, err := r.startDecant(ctx, table.table)
	if err != nil {
		return err
	}
	defer d.stop()
	d.keepsViews = true
	if err := d.provide(ctx, rollup(table.table, "day")); err != nil {
		return err
	}
	c := contest{rig: r, decant: d, base: table.table}
	sinceTheStart := func(int) span { return span{table.span().from, time.Now()} }
	printQueryHeader("Until now, %d segments of %d rows", table.segments, table.rowsEach)
	return report(ctx, c.measureAtRest,
		kind{name: "Distinct count, four weeks", shape: tile, span: r.untilNow, count: 2 * r.samples, pace: dashboardPace, target: noSlower},
		kind{name: "The same, all 14 months", shape: tile, span: sinceTheStart, count: r.samples/3 + 1, pace: dashboardPace, target: noSlower},
	)
}

// reportIdle measures a Decant that has its view, and gets no queries.
func (r *rig) reportIdle(ctx context.Context, table, name string, keepsViews bool, flags ...string) error {
	d, err := r.startDecant(ctx, table, append(flags, "--memory", "0")...)
	if err != nil {
		return err
	}
	defer d.stop()
	d.keepsViews = keepsViews
	if err := d.provide(ctx, rollup(table, "day")); err != nil {
		return err
	}
	// The scans that follow a start are not what an idle minute costs.
	if err := clock.Sleep(ctx, 30*time.Second); err != nil {
		return err
	}
	defer step("Idling")()
	window := time.Duration(r.scaled(60, 10)) * time.Second
	read := d.meter(ctx, table)
	before := d.cpuTime()
	if err := clock.Sleep(ctx, window); err != nil {
		return err
	}
	used := read()
	kilobytes := float64(used.controllerBytes) / 1000 / window.Minutes()
	printCells(name, fmt.Sprintf("%.0f KB a minute", kilobytes), figure(used.brokerQueries/window.Minutes())+" a minute",
		fmt.Sprintf("%.3f", ratio(d.cpuTime()-before, window)), "under 200 KB: "+verdict(kilobytes < 200))
	return nil
}
