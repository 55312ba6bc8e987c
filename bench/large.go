package main

import (
	"context"
	"fmt"
	"time"

	"decant/internal/local/calls"
)

// crowd is a table of 50,000 organisations, with as many days as make 10 million groups by the minute.
// A smaller scale fills a part of each day, so that a group has as many rows.
func (r *rig) crowd() copies {
	minutes := r.scaled(24*60, 5)
	table := copies{
		table: "bench_crowd", generator: calls.Generator{Seed: 1, Organisations: 50_000},
		rowsEach: 420 * minutes, every: day, filled: time.Duration(minutes) * time.Minute, end: r.today,
	}
	groups := map[calls.Record]bool{}
	for _, record := range table.original() {
		groups[calls.Record{Start: record.Start.Truncate(time.Minute), Organisation: record.Organisation, OffNet: record.OffNet}] = true
	}
	// The records depend on their day, so the first segment may have slightly fewer groups than these.
	table.segments = max(r.scaled(10_100_000, 1)*r.days()/30/len(groups)+1, 10)
	return table
}

func byMinute(name string, table copies, bucket, where string) view {
	return view{name, table.table, fmt.Sprintf(`PROPERTIES ('bucketTimePeriod' = '%s') AS
		SELECT DATETRUNC('minute', callstarttimemillis) AS t, orgid, on_off_net, COUNT(*) AS calls, SUM(duration) AS seconds
		FROM %s %s GROUP BY t, orgid, on_off_net`, bucket, table.table, where)}
}

// largeView asks a view that is several times larger than Decant's --memory.
func (r *rig) largeView(ctx context.Context) error {
	table := r.crowd()
	if err := r.loadCopies(ctx, table); err != nil {
		return err
	}
	memory := fmt.Sprint(r.scaled(64<<10, 1)*r.days()/30+1, "KiB")
	d, err := r.startDecant(ctx, table.table, "--memory", memory)
	if err != nil {
		return err
	}
	defer d.stop()
	d.keepsViews = r.keeps()
	v := byMinute(table.table+"_by_minute", table, "1d", "")
	if err := d.provide(ctx, v); err != nil {
		return err
	}
	groups, err := r.askNumber(ctx, d.url, "SELECT COUNT(*) FROM %s", v.name)
	if err != nil {
		return err
	}
	c := contest{rig: r, decant: d, base: table.table}
	count := r.samples/3 + 1
	printQueryHeader("A view of %d rows over %d, with `--memory %s`", groups, table.segments*table.rowsEach, memory)
	return report(ctx, c.measureAtRest,
		kind{name: "Count and sum of all", shape: total, span: always(table.span()), count: count, target: noSlower},
		kind{name: "Top ten organisations", shape: topTen, span: always(table.span()), count: count, target: target{slowdown: 1.2, hits: true}},
	)
}

// largeBucket builds one bucket at two sizes, each in a Decant of its own that keeps no parts in memory.
func (r *rig) largeBucket(ctx context.Context) error {
	table := r.crowd()
	if err := r.loadCopies(ctx, table); err != nil {
		return err
	}
	// A bucket of ten years holds all ten days, unless they lie across its edge.
	const decade = "3650d"
	var builds []bucketBuild
	for _, days := range []int{1, 10} {
		over := span{table.end.AddDate(0, 0, -days), table.end}
		built, err := r.buildBucket(ctx, byMinute("bench_bucket", table, decade, "WHERE "+over.String()), over)
		if err != nil {
			return err
		}
		builds = append(builds, built)
	}
	printHeader("Groups in one bucket", "Build", "Groups a second", "Decant's time on a core", "Decant's peak memory", "Target")
	for i, built := range builds {
		rate := float64(built.groups) / built.took.Seconds()
		goal := "90,000 a second: " + verdict(rate >= 90_000)
		if i > 0 {
			goal += "; memory within 1.25× of the above: " + verdict(4*built.peakMiB <= 5*builds[0].peakMiB)
		}
		printCells(fmt.Sprint(built.groups), fmt.Sprintf("%.1f s", built.took.Seconds()), figure(rate),
			fmt.Sprintf("%.1f s", built.cpuTime.Seconds()), fmt.Sprint(built.peakMiB, " MiB"), goal)
	}
	return nil
}

type bucketBuild struct {
	groups  int64
	took    time.Duration
	cpuTime time.Duration
	peakMiB int
}

func (r *rig) buildBucket(ctx context.Context, v view, over span) (bucketBuild, error) {
	var built bucketBuild
	d, err := r.startDecant(ctx, v.name, "--memory", "0")
	if err != nil {
		return built, err
	}
	defer d.stop()
	built.took, err = d.build(ctx, v)
	if err != nil {
		return built, err
	}
	built.cpuTime = d.cpuTime()
	built.peakMiB = d.peakMiB()
	built.groups, err = r.askNumber(ctx, d.url, "SELECT COUNT(*) FROM %s", v.name)
	if err != nil {
		return built, err
	}
	got, err := r.askNumber(ctx, d.url, "SELECT SUM(seconds) FROM %s", v.name)
	if err != nil {
		return built, err
	}
	want, err := r.askNumber(ctx, r.broker, "SELECT SUM(duration) FROM %s WHERE %v", v.table, over)
	if err == nil && got != want {
		err = fmt.Errorf("view %s sums to %d seconds, and the base table to %d", v.name, got, want)
	}
	return built, err
}
