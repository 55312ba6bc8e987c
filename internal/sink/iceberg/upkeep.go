package iceberg

import (
	"context"
	"fmt"
	"maps"
	"path"
	"time"

	"github.com/apache/iceberg-go/table"
)

const (
	// snapshotAge and leastSnapshots start a new table's properties for expiry, which its owner may change.
	snapshotAge    = time.Hour
	leastSnapshots = 3
	// expiryInterval is the longest wait between two looks for old snapshots.
	expiryInterval = 5 * time.Minute

	// orphanAge is when a data file that no snapshot names is deleted. Any instance has given it up
	// by then, since none starts a round with a file that has been staged for longestStaging.
	orphanAge      = 7 * 24 * time.Hour
	longestStaging = 3 * 24 * time.Hour
	sweepInterval  = 24 * time.Hour
)

// upkeep is when the table was last tended.
type upkeep struct{ expired, swept time.Time }

// tend does the upkeep that is due. A step that fails waits for its next turn too.
func (w *Writer) tend(ctx context.Context, l *lake) error {
	now := w.config.Now()
	properties := l.table.Properties()
	if !properties.GetBool(table.GCEnabledKey, true) {
		return nil
	}
	age := properties.GetInt(table.MaxSnapshotAgeMsKey, int(snapshotAge.Milliseconds()))
	if now.Sub(w.upkeep.expired).Milliseconds() >= min(int64(age), expiryInterval.Milliseconds()) {
		w.upkeep.expired = now
		if err := w.expire(ctx, l); err != nil {
			return fmt.Errorf("expire old snapshots: %w", err)
		}
	}
	if now.Sub(w.upkeep.swept) >= sweepInterval {
		w.upkeep.swept = now
		if err := l.sweep(ctx, now.Add(-orphanAge)); err != nil {
			return fmt.Errorf("delete the files that a crash left: %w", err)
		}
	}
	return nil
}

// expire drops the snapshots that the table's properties call old, and the files that only they name.
func (w *Writer) expire(ctx context.Context, l *lake) error {
	transaction := l.table.NewTransaction()
	if err := transaction.AssertRefSnapshotID(table.MainBranch); err != nil {
		return err
	}
	if err := transaction.ExpireSnapshots(); err != nil {
		return err
	}
	committed, err := transaction.Commit(ctx)
	if err != nil {
		return err
	}
	l.table = committed
	w.version = l.version()
	return nil
}

// sweep deletes this table's data files from before a time that none of its snapshots names.
func (l *lake) sweep(ctx context.Context, before time.Time) error {
	orphans, err := l.files.store.list(ctx, l.dataPrefix())
	maps.DeleteFunc(orphans, func(_ string, written time.Time) bool { return !written.Before(before) })
	if err != nil || len(orphans) == 0 {
		return err
	}
	seen := map[string]bool{}
	for _, snapshot := range l.table.Metadata().Snapshots() {
		manifests, err := snapshot.Manifests(l.files)
		if err != nil {
			return err
		}
		for _, manifest := range manifests {
			if seen[manifest.FilePath()] {
				continue
			}
			seen[manifest.FilePath()] = true
			for entry, err := range manifest.Entries(l.files, true) {
				if err != nil {
					return err
				}
				delete(orphans, "data/"+path.Base(entry.DataFile().FilePath()))
			}
		}
	}
	for name := range orphans {
		if err := l.files.Remove(l.files.location + "/" + name); err != nil {
			return err
		}
	}
	return nil
}
