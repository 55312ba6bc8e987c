package main

import (
	"context"
	"fmt"
	"time"

	"decant/internal/local/calls"
)

// year builds a view of 400 small days, and compares a long range on it with a short one.
func (r *rig) year(ctx context.Context) error {
	table := copies{
		table: "bench_year", generator: calls.Generator{Seed: 1},
		segments: r.scaled(400, r.days()), rowsEach: 5000, every: day, filled: day, end: r.today,
	}
	if err := r.loadCopies(ctx, table); err != nil {
		return err
	}
	d, err := r.startDecant(ctx, table.table)
	if err != nil {
		return err
	}
	defer d.stop()
	read := d.meter(ctx, table.table)
	took, err := d.build(ctx, rollup(table.table, "day"))
	if err != nil {
		return err
	}
	queries := read().brokerQueries
	if err := d.awaitQuiet(ctx); err != nil {
		return err
	}

	c := contest{rig: r, decant: d, base: table.table}
	printQueryHeader("Whole days, of %d with %d rows each", table.segments, table.rowsEach)
	// The ranges are closed: they end before the newest day, for which Decant asks the broker.
	end := r.today.Add(-day)
	var medians []time.Duration
	for _, k := range []kind{
		{name: "Distinct count, four weeks", span: always(span{end.Add(-r.fourWeeks()), end})},
		{name: "The same, 13 months", span: always(span{table.span().from, end})},
	} {
		k.shape = tile
		k.count = 2 * r.samples
		k.target = noSlower
		res, err := c.measureAtRest(ctx, k)
		if err != nil {
			return err
		}
		printRow(k, res)
		medians = append(medians, res.decant.median())
	}
	longer := ratio(medians[1], medians[0])
	printHeader("On the same table", "Measured", "Target")
	printCells("13 months against four weeks", figure(longer)+"× the time", "at most 2×: "+verdict(longer <= 2))
	printCells(fmt.Sprintf("Building %d small days", table.segments),
		fmt.Sprintf("%.1f s, %s broker queries a day", took.Seconds(), figure(queries/float64(table.segments))),
		"30 s: "+verdict(took <= 30*time.Second))
	return nil
}
