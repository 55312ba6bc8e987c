package refresh

import (
	"context"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/internal/build"
	"decant/internal/pinot"
)

// checkUpstream waits for a consistent state of the views that are read: none is in
// the middle of a pass, and those that share a table with another input are up to date.
func (w *worker) checkUpstream(reader *catalog.View) error {
	snapshot := w.config.Catalog.Snapshot()
	tables, views := snapshot.Sources(reader.Inputs()...)
	for _, view := range views {
		tables = append(tables, snapshot.BaseTables(view)...)
	}
	slices.Sort(tables)
	shared := func(table pinot.TableName) bool {
		i := slices.Index(tables, table)
		return i+1 < len(tables) && tables[i+1] == table
	}
	for _, view := range views {
		if err := view.Broken(); err != nil {
			return err
		}
		if view.LastPass == 0 || !view.Whole() && w.behind(view) {
			return pinot.Unsettled("view %s has not finished a refresh", view.Name)
		}
	}
	for _, view := range snapshot.Upstream(reader) {
		if !view.Plain && slices.ContainsFunc(snapshot.BaseTables(view), shared) && w.behind(view) {
			return pinot.Unsettled("view %s is behind a table that another input also reads", view.Name)
		}
	}
	return nil
}

func (w *worker) behind(view *catalog.Entry) bool {
	status := w.config.Monitor.Status(view)
	jobs, _ := listJobs(status, build.Occupancy{})
	return status.Problem != nil || slices.ContainsFunc(ripe(jobs, view.View, w.config.Now()), func(j job) bool { return !j.live })
}

// checkInputs scans the tables that a view depends on, other than its Base.
func (w *worker) checkInputs(ctx context.Context, view *catalog.Entry) error {
	for _, table := range w.config.Catalog.Snapshot().BaseTables(&catalog.Entry{View: view.View}) {
		if table == view.Base {
			continue
		}
		if _, err := w.config.Monitor.Check(ctx, table, false); err != nil {
			return fmt.Errorf("check table %s: %w", table, err)
		}
	}
	return nil
}
