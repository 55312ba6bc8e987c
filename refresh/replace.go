package refresh

import (
	"context"
	"fmt"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
)

// finish ends a pass that left nothing to build. A replacement takes its name then.
func (w *worker) finish(ctx context.Context) error {
	view := w.Catalog.Snapshot().View(w.id)
	if view == nil || view.Replaces == "" || !view.Whole() || view.Broken() != nil {
		return nil
	}
	return w.Catalog.Swap(ctx, w.id)
}

// Seed gives an empty storage table a segment, without which the single-stage engine
// cannot type a query on it. No bucket names the segment, so it is swept like an orphan.
func (r *Refresher) Seed(ctx context.Context, view *catalog.View) error {
	table, w := view.Storage.Table, r.worker(view.ID)
	for seeded := false; ; seeded = true {
		result, err := r.Client.Query(ctx, pinot.EmptyQuery(table))
		if err == nil && result.ServersQueried > 0 {
			return nil
		}
		if seeded {
			err = sleep(ctx, tick)
		} else {
			_, err = w.upload(ctx, view, "seed_"+string(catalog.NewID()), strings.NewReader(`{"`+catalog.MarkerColumn+`":1}`))
		}
		if err != nil {
			return fmt.Errorf("prepare the table of view %s: %w", view.Name, err)
		}
	}
}
