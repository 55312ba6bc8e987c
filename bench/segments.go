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
	d, err := r.startDecant(ctx, table.table)
	if err != nil {
		return err
	}
	defer d.stop()
	d.keepsViews = r.keeps()
	if err := d.provide(ctx, rollup(table.table, "day")); err != nil {
		return err
	}
	c := contest{rig: r, decant: d, base: table.table}
	sinceTheStart := func(int) span { return span{table.span().from, time.Now()} }
	printQueryHeader("Until now, %d segments of %d rows", table.segments, table.rowsEach)
	err = report(ctx, c.measureAtRest,
		kind{name: "Distinct count, four weeks", shape: tile, span: r.untilNow, count: 2 * r.samples, pace: dashboardPace, target: noSlower},
		kind{name: "The same, all 14 months", shape: tile, span: sinceTheStart, count: r.samples/3 + 1, pace: dashboardPace, target: noSlower},
	)
	if err != nil {
		return err
	}
	return r.reportIdle(ctx, d, table.table)
}

func (r *rig) reportIdle(ctx context.Context, d *decant, table string) error {
	defer step("Idling")()
	window := time.Duration(r.scaled(60, 3)) * time.Second
	read := d.meter(ctx, table)
	before := d.cpuTime()
	if err := clock.Sleep(ctx, window); err != nil {
		return err
	}
	used := read()
	kilobytes := float64(used.controllerBytes) / 1000 / window.Minutes()
	printHeader("Idle on the same table", "Measured", "Target")
	printCells("From the controller", fmt.Sprintf("%.0f KB a minute", kilobytes), "under 200 KB: "+verdict(kilobytes < 200))
	printCells("Broker queries", figure(used.brokerQueries/window.Minutes())+" a minute", "")
	printCells("Decant's cores", fmt.Sprintf("%.3f", ratio(d.cpuTime()-before, window)), "")
	return nil
}
