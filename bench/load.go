package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"decant/internal/local/calls"
)

// starTree indexes the same keys and aggregates as the views.
func starTree() calls.Settings {
	return calls.Settings{"starTreeIndexConfigs": []calls.Settings{{
		"dimensionsSplitOrder": []string{"orgid", "on_off_net"}, "maxLeafRecords": 1,
		"functionColumnPairs": []string{"COUNT__*", "SUM__duration", "AVG__duration", "DISTINCTCOUNTHLL__correlationid"},
	}}}
}

var thousandOrganisations = calls.Generator{Seed: 1, Organisations: 1000}

// offlineTable names a table that -clean deletes at the end of the run.
func (r *rig) offlineTable(name string) *calls.Table {
	table := calls.NewTable(r.config, name)
	r.atClose(func() {
		if r.clean {
			deleteTable(table)
		}
		table.Close()
	})
	return table
}

func deleteTable(table *calls.Table) {
	if err := table.Delete(context.Background()); err != nil {
		progress("A table is left behind: %v", err)
	}
}

// holds reports whether a table has that many rows, and some as new as an instant.
func (r *rig) holds(ctx context.Context, table string, rows int, recent time.Time) bool {
	if r.hasRows(ctx, table, rows) != nil {
		return false
	}
	newest, err := r.askNumber(ctx, r.broker, "SELECT MAX(callstarttimemillis) FROM %s", table)
	return err == nil && newest >= recent.UnixMilli()
}

func (r *rig) hasRows(ctx context.Context, table string, want int) error {
	got, err := r.askNumber(ctx, r.broker, "SELECT COUNT(*) FROM %s", table)
	if err == nil && got != int64(want) {
		return fmt.Errorf("table %s has %d of %d rows", table, got, want)
	}
	return err
}

func (r *rig) awaitRows(ctx context.Context, table string, want int) error {
	return await(ctx, 500*time.Millisecond, func() error { return r.hasRows(ctx, table, want) })
}

// loadMonth fills a table and its star-tree twin with a segment for each day, today included.
// Pinot builds only the twin's segments. The other table gets the same ones, less the index.
func (r *rig) loadMonth(ctx context.Context, baseName, starName string, rowsEach int) error {
	base := r.offlineTable(baseName)
	star := r.offlineTable(starName)
	rows := rowsEach * r.days()
	if r.holds(ctx, baseName, rows, r.today) && r.holds(ctx, starName, rows, r.today) {
		return nil
	}
	defer step("Loading %s and %s", baseName, starName)()
	r.loaded[baseName] = true
	if err := base.Create(ctx, nil); err != nil {
		return err
	}
	if err := star.Create(ctx, starTree()); err != nil {
		return err
	}
	group, loading := errgroup.WithContext(ctx)
	group.SetLimit(2)
	for i := range r.days() {
		from := r.firstDay().AddDate(0, 0, i)
		records := thousandOrganisations.Records(rowsEach, from, earlier(from.Add(day), time.Now()))
		name := from.Format("calls_2006-01-02")
		group.Go(func() error {
			if err := star.Load(loading, name, records); err != nil {
				return err
			}
			segment, err := star.Download(loading, name)
			if err != nil {
				return err
			}
			return base.Upload(loading, segment.WithoutStarTree())
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return r.awaitRows(ctx, baseName, rows)
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// copies is a table of many segments, of which Pinot builds only the first.
type copies struct {
	table     string
	generator calls.Generator
	segments  int
	rowsEach  int
	// every is the time from one segment to the next, and filled is the part of it that has calls.
	every, filled time.Duration
	end           time.Time
}

func (c copies) span() span { return span{c.end.Add(-time.Duration(c.segments) * c.every), c.end} }

// original gives the records of the first segment.
func (c copies) original() []calls.Record {
	var records []calls.Record
	from := c.span().from
	for record := range c.generator.Records(c.rowsEach, from, from.Add(c.filled)) {
		records = append(records, record.Copyable())
	}
	return records
}

func (r *rig) loadCopies(ctx context.Context, c copies) error {
	table := r.offlineTable(c.table)
	if r.holds(ctx, c.table, c.segments*c.rowsEach, earlier(r.today, c.end).Add(-c.every)) {
		return nil
	}
	defer step("Loading %d segments into %s", c.segments, c.table)()
	r.loaded[c.table] = true
	if err := table.Create(ctx, nil); err != nil {
		return err
	}
	if err := table.Load(ctx, "calls", slices.Values(c.original())); err != nil {
		return err
	}
	original, err := table.Download(ctx, "calls")
	if err != nil {
		return err
	}
	group, loading := errgroup.WithContext(ctx)
	group.SetLimit(16) // the controller assigns together the segments that arrive together
	for i := 1; i < c.segments && loading.Err() == nil; i++ {
		group.Go(func() error {
			segment, err := original.Copy(uint16(i), time.Duration(i)*c.every)
			if err != nil {
				return err
			}
			return table.Upload(loading, segment)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return r.awaitRows(ctx, c.table, c.segments*c.rowsEach)
}
