package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// mostManifests is how many manifests a snapshot may have before they are joined.
const mostManifests = 32

// commit makes the table hold the goal's buckets, which must all be committed or staged.
func (w *Writer) commit(ctx context.Context, l *lake, c *change, g *goal) error {
	l.files.takeCreated()
	next, err := w.prepare(ctx, l, c, g)
	if err != nil {
		l.files.discard(l.files.takeCreated())
		return err
	}
	for _, b := range w.staged {
		b.offered = true
	}
	offered, err := c.transaction.StagedTable()
	if err != nil {
		return err
	}
	committed, err := c.transaction.Commit(ctx)
	if errors.Is(err, table.ErrCommitFailed) && l.lacks(ctx, offered.CurrentSnapshot()) {
		l.files.discard(l.files.takeCreated())
	}
	if err != nil {
		return fmt.Errorf("commit to the Iceberg table: %w", err)
	}
	l.table = committed
	w.settle(l, next, g)
	return nil
}

// lacks confirms a refusal, since a proxy that sent the commit twice would report one for a commit that succeeded.
func (l *lake) lacks(ctx context.Context, snapshot *table.Snapshot) bool {
	found, err := l.home.load(ctx)
	return err == nil && snapshot != nil && found.metadata.SnapshotByID(snapshot.SnapshotID) == nil
}

// prepare adds the new snapshot to the change, if one is needed, and lists its files.
func (w *Writer) prepare(ctx context.Context, l *lake, c *change, g *goal) ([]*dataFile, error) {
	var selections []selection
	for _, file := range w.committed {
		selections = append(selections, g.choose(file, true))
	}
	for _, b := range w.staged {
		for _, file := range b.files {
			selections = append(selections, g.choose(file, false))
		}
	}
	var next []*dataFile
	for _, pack := range g.packs(selections) {
		if len(pack) == 1 && pack[0].intact() {
			next = append(next, pack[0].file)
			continue
		}
		file, err := l.repack(ctx, c.staged.Metadata(), pack)
		if err != nil {
			return nil, err
		}
		next = append(next, file)
	}
	removed := entriesOf(without(w.committed, next))
	added := entriesOf(without(next, w.committed))
	if len(removed)+len(added) == 0 {
		return next, nil
	}
	// That makes a snapshot of its own. It comes first, so that the newest one always bears the sink's mark.
	if err := l.joinManifests(ctx, c.transaction); err != nil {
		return nil, err
	}
	mark := ice.Properties{sourceProperty: string(w.config.Name), sinkProperty: string(w.config.Sink.ID), originProperty: w.config.Origin}
	return next, c.transaction.ReplaceDataFilesWithDataFiles(ctx, removed, added, mark, table.WithoutAutoNameMapping(), table.WithoutDuplicateCheck())
}

func (l *lake) joinManifests(ctx context.Context, transaction *table.Transaction) error {
	head := l.table.CurrentSnapshot()
	if head == nil {
		return nil
	}
	manifests, err := head.Manifests(l.files)
	if err == nil && len(manifests) > mostManifests {
		_, err = transaction.RewriteManifests(ctx)
	}
	return err
}

// settle takes in a commit that has succeeded.
func (w *Writer) settle(l *lake, next []*dataFile, g *goal) {
	var staged []*dataFile
	for _, b := range w.staged {
		staged = append(staged, b.files...)
	}
	// An earlier commit that named these can no longer succeed if the table has a new snapshot.
	if l.version() != w.version {
		l.files.discard(pathsOf(without(staged, next)))
	}
	w.staged = nil
	w.version = l.version()
	w.committed = next
	w.held = g.stamps
	for _, file := range next {
		for _, r := range file.Runs {
			w.held[r.Label] = r.Stamp
		}
	}
}

func without(files, others []*dataFile) []*dataFile {
	excluded := make(map[*dataFile]bool, len(others))
	for _, file := range others {
		excluded[file] = true
	}
	return slices.DeleteFunc(slices.Clone(files), func(file *dataFile) bool { return excluded[file] })
}

func entriesOf(files []*dataFile) []ice.DataFile {
	entries := make([]ice.DataFile, len(files))
	for i, file := range files {
		entries[i] = file.entry
	}
	return entries
}
