package quickstart

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"decant/internal/console/progress"
	"decant/internal/local/calls"
)

const (
	tableName = "cdr_events"
	viewName  = "cdr_events_daily_dcount"

	createView = `CREATE MATERIALIZED VIEW cdr_events_daily_dcount
REFRESH EVERY 1 HOUR
PROPERTIES ('timeColumnName' = 'day', 'bucketTimePeriod' = '1d')
AS SELECT DATE_TRUNC('DAY', callstarttimemillis) AS day, orgid, on_off_net, DISTINCTCOUNTRAWHLL(correlationid) AS correlation_id_hll
FROM cdr_events GROUP BY day, orgid, on_off_net`

	tile = `SELECT DISTINCTCOUNTHLL(correlationid) AS "Off Net" FROM cdr_events
WHERE on_off_net = 'off_net' AND orgid IN ('org1') AND callstarttimemillis >= 1771804800000 AND callstarttimemillis <= 1774224000000`

	// suggestion has no quotes, so that it can be pasted into any shell.
	suggestion = "SELECT orgid, DISTINCTCOUNTHLL(correlationid) AS calls FROM cdr_events GROUP BY orgid ORDER BY calls DESC LIMIT 5"
)

// days lists the days that have calls. They span the tile's four weeks, which begin
// on calls.FirstDay. Few rows leave gaps, since a segment takes time however small.
func (d *demo) days() []int {
	const month, fewestPerDay = 30, 1000
	days := make([]int, min(d.Rows/fewestPerDay, month))
	for i := range days {
		days[i] = i * (month - 1) / (len(days) - 1)
	}
	return days
}

func (d *demo) rowsPerDay() int { return d.Rows / len(d.days()) }

// generator has few organisations when there are few rows, so that the view stays
// much smaller than the table.
func (d *demo) generator(seed uint64) calls.Generator {
	return calls.Generator{Seed: seed, Organisations: min(d.rowsPerDay()/50, 200)}
}

func (d *demo) loadCalls(ctx context.Context) (err error) {
	d.table, err = d.createTable(ctx, tableName, ofCalls(nil))
	if err != nil {
		return err
	}
	d.say("\n1. Loading %s made-up call records into %s, a segment a day", thousands(d.Rows), tableName)
	bar := progress.New(d.Out, "days loaded")
	defer bar.Close()
	days := d.days()
	for i, day := range days {
		bar.Set(i, len(days))
		rows := (d.Rows + i) / len(days) // these add up to d.Rows
		if err := d.unhurried(ctx, func(ctx context.Context) error { return d.table.LoadDay(ctx, d.generator(1), day, rows) }); err != nil {
			return fmt.Errorf("load the calls: %w", err)
		}
	}
	return nil
}

func (d *demo) showTile(ctx context.Context) error {
	d.say("\n2. Creating a view\n\n%s\n", indent(createView))
	began := time.Now()
	if err := d.execute(ctx, createView); err != nil {
		return err
	}
	if err := d.refresh(ctx, viewName); err != nil {
		return err
	}
	d.say("  Built in %.1f s.", time.Since(began).Seconds())
	d.say("\n3. Asking a dashboard's query, which does not name the view\n\n%s\n", indent(tile))
	return d.measureTile(ctx)
}

func (d *demo) showLateData(ctx context.Context) error {
	rows, lateDay := d.rowsPerDay(), d.days()[len(d.days())/3]
	d.say("\n4. Uploading %s late calls for %s, a day that the view has already built\n", thousands(rows), calls.Day(lateDay).Format("2 January"))
	err := d.unhurried(ctx, func(ctx context.Context) error {
		return d.table.Load(ctx, "calls_late", d.generator(2).OnDay(lateDay, rows))
	})
	if err != nil {
		return fmt.Errorf("load the late calls: %w", err)
	}
	began := time.Now()
	if err := await(ctx, "Decant to notice the late calls", func() (bool, error) { return d.noticed(ctx, d.Rows+rows) }); err != nil {
		return err
	}
	d.say("  Decant noticed after %.1f s. Until the next refresh, it reads the view plus that one segment.\n", time.Since(began).Seconds())
	return d.measureTile(ctx)
}

// noticed reports whether Decant knows of a segment beyond those that the view was
// built from, or has already built all the table's rows into it.
func (d *demo) noticed(ctx context.Context, tableRows int) (bool, error) {
	var view struct {
		Runtime struct {
			Partitions []struct{ AddedSegmentCount, SourceRows int }
		}
	}
	err := d.console().Get(ctx, "/materializedViews/"+viewName+"_OFFLINE", &view)
	added, built := 0, 0
	for _, bucket := range view.Runtime.Partitions {
		added, built = added+bucket.AddedSegmentCount, built+bucket.SourceRows
	}
	return added > 0 || built == tableRows, err
}

// measureTile prints median times, taken after both paths have warmed up.
func (d *demo) measureTile(ctx context.Context) error {
	const warmUps, runs = 5, 7
	var last pair
	var direct, through []time.Duration
	for i := range warmUps + runs {
		var err error
		last, err = d.askBoth(ctx, tableName, tile)
		if err == nil {
			err = last.check(i >= warmUps)
		}
		if err != nil {
			return err
		}
		direct, through = append(direct, last.pinot.Took), append(through, last.decant.Took)
	}
	const layout = "  %-16s %10s %10s %14s"
	d.say(layout, "", "Off Net", "time", "rows scanned")
	d.say(layout, "Pinot alone", cell(last.pinot, 0), median(direct[warmUps:]), thousands(last.pinot.NumDocsScanned))
	d.say(layout, "through Decant", cell(last.decant, 0), median(through[warmUps:]), thousands(last.decant.NumDocsScanned))
	return nil
}

func median(times []time.Duration) string {
	middle := slices.Sorted(slices.Values(times))[len(times)/2]
	return fmt.Sprintf("%.1f ms", middle.Seconds()*1000)
}

func indent(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }
