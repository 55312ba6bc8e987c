package refresh

import (
	"context"
	"fmt"
	"slices"

	"github.com/robfig/cron/v3"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
)

// followingInputs lists the materialized views that a view is built from, and that follow their own inputs.
func followingInputs(status *freshness.Status, fallback cron.Schedule) []*catalog.Entry {
	if status.Inputs == nil {
		return nil
	}
	return following(status.Inputs.Views, fallback)
}

func following(views []*catalog.Entry, fallback cron.Schedule) []*catalog.Entry {
	return slices.DeleteFunc(slices.Clone(views), func(view *catalog.Entry) bool { return !follows(view.View, fallback) })
}

// catchUpInputs gives the views that a pass reads every row, if they follow their inputs. Where
// the pass goes by an edition that may lack recent rows, its own is as of that one's time.
func (w *worker) catchUpInputs(ctx context.Context, p *pass, view *catalog.Entry) error {
	_, inputs := w.config.Catalog.Snapshot().Sources(view.WholeInputs...)
	// A stream's next edition starts another pass here, so an unattended follower need not ask for one.
	trails := !p.why.asked() && view.LastPass != 0 && follows(view.View, w.config.Cron)
	for _, input := range following(inputs, w.config.Cron) {
		if !trails || !w.followsStream(input) {
			_, err := w.catchUp(ctx, input.ID)
			switch {
			case err == nil:
				continue
			case p.why == onDemand:
				return fmt.Errorf("view %s, which it reads, cannot catch up: %v", input.Name, err) //nolint:errorlint // the failure is not this view's to retry
			case !input.Intake.Whole:
				return pinot.Unsettled("view %s has not finished a refresh: %v", input.Name, err)
			}
		}
		p.intake.AsOf = min(p.intake.AsOf, input.Intake.AsOf)
	}
	return nil
}

// checkInputTables scans the tables that a view depends on, other than its Base.
func (w *worker) checkInputTables(ctx context.Context, p *pass, view *catalog.Entry) error {
	for _, table := range w.config.Catalog.Snapshot().InputTables(view.View) {
		if table == view.Base {
			continue
		}
		if _, err := w.checkTable(ctx, p, table, false); err != nil {
			return fmt.Errorf("check table %s: %w", table, err)
		}
	}
	return nil
}

// checkInputViews fails unless the views that are read are in a consistent state: each has an
// edition, and those that share a table with another input are up to date.
func (w *worker) checkInputViews(status *freshness.Status) error {
	if status.Inputs == nil {
		return nil
	}
	snapshot := status.Inputs.Snapshot
	tables, views := snapshot.Sources(status.View.Inputs()...)
	for _, view := range views {
		if err := view.Broken(); err != nil {
			return err
		}
		if view.Edition() == nil {
			return pinot.Unsettled("view %s has not finished a refresh", view.Name)
		}
		tables = append(tables, snapshot.BaseTables(view)...)
	}
	readers := map[pinot.TableName]int{}
	for _, table := range tables {
		readers[table]++
	}
	shared := func(table pinot.TableName) bool { return readers[table] > 1 }
	for _, view := range snapshot.Upstream(status.View) {
		if view.Plain || !slices.ContainsFunc(snapshot.BaseTables(view), shared) {
			continue
		}
		latest := w.config.Monitor.Status(view)
		if latest.LastPass != view.LastPass || latest.AwaitsEdition() || behind(latest, w.config.Now()) {
			return pinot.Unsettled("view %s is behind a table that another input also reads", view.Name)
		}
	}
	return nil
}
