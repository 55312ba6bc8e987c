package refresh

import (
	"context"
	"maps"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
)

type loadedKey struct {
	segment   catalog.Hash
	refreshed string
}

// forgetUnlisted drops what is known of segments that the view's tables no longer have.
func (w *worker) forgetUnlisted(status *freshness.Status) {
	listed := loadedKeys(status.Inventory)
	if status.Inputs != nil {
		for _, inventory := range status.Inputs.Tables {
			maps.Copy(listed, loadedKeys(inventory))
		}
	}
	for key := range w.loaded.Range {
		if !listed[key.(loadedKey)] {
			w.loaded.Delete(key)
		}
	}
}

func loadedKeys(inventory *freshness.Inventory) map[loadedKey]bool {
	keys := make(map[loadedKey]bool, len(inventory.Sealed))
	for _, segment := range inventory.Sealed {
		keys[loadedKey{segment.Hash, segment.Refreshed}] = true
	}
	return keys
}

// awaitLoaded checks that servers hold the segments as the controller records
// them, which they do only some time after an upload. It reports whether a reload
// could change what the view reads from them.
func (w *worker) awaitLoaded(ctx context.Context, status *freshness.Status, segments []freshness.Segment) (reloadable bool, err error) {
	columns := slices.Collect(maps.Keys(status.Reads))
	if status.General != nil && status.Time != nil {
		columns = columnNames(status.Inventory.Table)
	}
	return w.awaitSegments(ctx, status.Inventory, status.EditOf(status.Inventory), columns, segments)
}

func (w *worker) awaitSegments(ctx context.Context, inventory *freshness.Inventory, edit pinot.Edit, columns []string, segments []freshness.Segment) (reloadable bool, err error) {
	reloadable = edit == pinot.EditPending
	unknown := map[pinot.TableType][]string{}
	for _, segment := range segments {
		if _, ok := w.loaded.Load(loadedKey{segment.Hash, segment.Refreshed}); !ok {
			unknown[segment.Type] = append(unknown[segment.Type], segment.Name)
		}
	}
	for half, names := range unknown {
		if err := w.askServers(ctx, inventory, columns, half, names); err != nil {
			return false, err
		}
	}
	for _, segment := range segments {
		original, ok := w.loaded.Load(loadedKey{segment.Hash, segment.Refreshed})
		if !ok {
			return false, unsettled("the servers have not loaded segment %s yet", segment.Name)
		}
		reloadable = reloadable || !original.(bool)
	}
	// A reload that has not finished in an hour never will.
	if job := inventory.LastReload; (reloadable || edit == pinot.EditReloaded) && job != nil && w.Now().Sub(job.Submitted.Time()) < time.Hour {
		if finished, err := w.Client.ReloadFinished(ctx, *job); err != nil || !finished {
			return false, unsettled("reload %s has not finished", job.ID)
		}
	}
	return reloadable, nil
}

func (w *worker) askServers(ctx context.Context, inventory *freshness.Inventory, columns []string, half pinot.TableType, names []string) error {
	copies, err := w.loadedEverywhere(ctx, inventory, half, names)
	if err != nil {
		return unsettled("the servers did not describe their segments: %v", err)
	}
	for _, segment := range inventory.Sealed {
		if loaded, ok := copies[segment.Name]; ok && segment.Type == half && loaded.Matches(segment.Segment) {
			w.loaded.Store(loadedKey{segment.Hash, segment.Refreshed}, loaded.Original(columns))
		}
	}
	return nil
}
