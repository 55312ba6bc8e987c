package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// openMonth gives the offline table of 12 million rows, with a daily and an hourly view.
// next names the case that will use the views after this one, if any may.
func (r *rig) openMonth(ctx context.Context, next string) (contest, error) {
	c := contest{rig: r, base: "bench_calls", star: "bench_calls_star"}
	if err := r.loadMonth(ctx, c.base, c.star, r.monthRows()/r.days()); err != nil {
		return c, err
	}
	err := c.startDecant(ctx, r.keeps() || slices.Contains(r.only, next), "day", "hour")
	return c, err
}

func (r *rig) monthRows() int { return r.scaled(12_000_000, 3000) }

func (r *rig) closedRanges(ctx context.Context) error {
	c, err := r.openMonth(ctx, "now")
	if err != nil {
		return err
	}
	defer c.decant.stop()
	threeRanges := func(n int) span { return r.ragged(n % 3) }
	newRanges := func(n int) span { return r.ragged(n + 3) }
	printQueryHeader("Four closed weeks, %d rows", r.monthRows())
	err = report(ctx, c.measureAtRest,
		kind{name: "Distinct count, whole days", shape: tile, span: r.wholeDays, count: r.samples, target: target{timesStar: 10}},
		kind{name: "The same, three ragged ranges", shape: tile, span: threeRanges, count: r.samples, target: target{timesStar: 5}},
		kind{name: "The same, new edges each time", shape: tile, span: newRanges, count: r.samples, target: target{timesStar: 5}},
		kind{name: "Series by day", shape: seriesBy("day"), span: r.wholeDays, count: r.samples, target: target{timesStar: 10}},
		kind{name: "Series by week", shape: seriesBy("week"), span: r.wholeDays, count: r.samples, target: target{timesStar: 10}},
		kind{name: "Top ten organisations", shape: topTen, span: r.wholeDays, count: r.samples, target: target{timesStar: 10}},
		kind{name: "Count and average", shape: countAndAverage, span: r.wholeDays, count: r.samples, target: target{timesStar: 10}},
	)
	if err != nil {
		return err
	}
	oneDay := func(n int) span {
		from := r.firstDay().Add(time.Duration(n%(r.days()-1)) * day)
		return span{from, from.Add(day)}
	}
	inTurns := func(ctx context.Context, k kind) (result, error) { return c.measureInTurns(ctx, k, nil) }
	return report(ctx, inTurns,
		kind{name: "One day, which no view serves", shape: longestCall, span: oneDay, count: 10 * r.samples, target: target{slowdown: 1.1}})
}

func (r *rig) untilNowOffline(ctx context.Context) error {
	c, err := r.openMonth(ctx, "")
	if err != nil {
		return err
	}
	defer c.decant.stop()
	printQueryHeader("Four weeks until now, offline, %d rows", r.monthRows())
	err = report(ctx, c.measureAtRest,
		kind{name: "Distinct count", shape: tile, span: r.untilNow, count: 2 * r.samples, pace: dashboardPace, target: target{timesStar: 5, brokerQueries: 0.2}},
		kind{name: "Count and sum of all", shape: total, span: r.untilNow, count: r.samples, pace: dashboardPace, target: noSlower},
	)
	if err == nil {
		fmt.Printf("\nDecant's resident memory peaked at %d MiB.\n", c.decant.peakMiB())
	}
	return err
}
