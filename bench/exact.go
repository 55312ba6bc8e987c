package main

import (
	"context"
	"fmt"
)

// exactCounts has a view of its own, since nearly every call has its own correlation id. The
// sets are so large that they would crowd the other cases' views out of memory.
func (r *rig) exactCounts(ctx context.Context) error {
	const table = "bench_calls"
	if err := r.loadMonth(ctx, table, table+"_star", r.monthRows()/r.days()); err != nil {
		return err
	}
	d, err := r.startDecant(ctx, table)
	if err != nil {
		return err
	}
	defer d.stop()
	sets := view{table + "_sets", table, fmt.Sprintf(`AS SELECT DATETRUNC('day', callstarttimemillis) AS t, orgid, on_off_net,
		COUNT(DISTINCT correlationid) AS users FROM %s GROUP BY t, orgid, on_off_net`, table)}
	took, err := d.build(ctx, sets)
	if err != nil {
		return err
	}
	if err := d.awaitQuiet(ctx); err != nil {
		return err
	}
	c := contest{rig: r, decant: d, base: table}
	printQueryHeader("Four closed weeks, %d rows, exactly", r.monthRows())
	err = report(ctx, c.measureAtRest, kind{name: "Exact distinct count, whole days", shape: exactTile, span: r.wholeDays, count: r.samples, target: target{timesBase: 20}})
	if err != nil {
		return err
	}
	fmt.Printf("\nThe sets were built in %.0f s. Decant's resident memory peaked at %d MiB.\n", took.Seconds(), d.peakMiB())
	return d.drop(ctx, sets.name)
}
