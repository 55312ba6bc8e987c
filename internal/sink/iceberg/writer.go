// Package iceberg keeps an Iceberg table equal to a view or a table.
//
// The table is the sink's only checkpoint. Each data file records in its footer which buckets its
// rows are from, and their stamps. A round goes like this:
//
//  1. Load the table, and then list the source.
//  2. Write new files for the buckets whose stamps the table lacks. They are staged until committed,
//     so a round that fails leaves less for the next.
//  3. Copy the files that hold unwanted rows without those, and join small files.
//  4. Commit it all as one snapshot, on the condition that the table is still as it was loaded.
//
// So every snapshot is one listing. A crash or a second instance can only leave files that no snapshot names.
package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	icatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sink/feed"
	"decant/internal/timerange"
)

// Config is what a Writer needs.
type Config struct {
	Access *Access
	Sink   catalog.Sink
	// Name is that of the view or the table which Source lists.
	Name   pinot.TableName
	Source feed.Source
	// Origin names the cluster and the table that the rows come from, since Name may be in use elsewhere too.
	Origin string
	// Synced is a time before which every change is known to have been written.
	Synced timerange.Instant
	Now    func() time.Time
}

// Writer brings one table up to date, a round at a time. It is not safe for concurrent use.
type Writer struct {
	config    Config
	home      home
	openStore func(location string) (store, error)

	// version names the table's metadata that the next three fields are for.
	version   string
	committed []*dataFile
	// held are the stamps of the buckets in the table, also of those known to have no rows.
	held   stamps
	staged []*batch

	synced   timerange.Instant
	caughtUp bool
	rest     time.Duration // after a round that failed
	upkeep   upkeep
}

// stamps gives each of some buckets a mark, which changes whenever its rows or their columns may have.
type stamps map[feed.Label]feed.Mark

// New makes a Writer. It does no I/O.
func New(config Config) *Writer {
	w := &Writer{config: config, openStore: config.Access.openStore, synced: config.Synced}
	if config.Sink.Path != "" {
		w.home = &folderHome{folders: config.Access.Folders, path: config.Sink.Path}
	} else {
		w.home = &restHome{access: config.Access, sink: config.Sink}
	}
	return w
}

// Progress gives a time before which every change has been committed, and whether the table has ever held all the rows.
func (w *Writer) Progress() (synced timerange.Instant, caughtUp bool) { return w.synced, w.caughtUp }

const (
	// commitRatio spaces the rounds out, since each commit costs the table's readers a snapshot.
	commitRatio = 5
	// longestRest bounds the wait after a round that failed.
	longestRest = time.Minute
)

// Pause is the wait before the next round.
func (w *Writer) Pause(interval time.Duration) time.Duration {
	return max(commitRatio*interval, w.rest)
}

// Close leaves what is staged to be swept.
func (w *Writer) Close() { w.home.close() }

// Round commits the source as it is now, if the table differs from it.
func (w *Writer) Round(ctx context.Context) error {
	began := w.config.Now()
	err := w.round(ctx)
	w.rest = 0
	if err != nil && !errors.Is(err, pinot.ErrUnsettled) {
		w.rest = min(w.config.Now().Sub(began), longestRest)
	}
	return err
}

// round loads the table before it lists the source, so that an older listing never follows a newer one.
func (w *Writer) round(ctx context.Context) error {
	found, err := w.home.load(ctx)
	missing := errors.Is(err, icatalog.ErrNoSuchTable) || errors.Is(err, icatalog.ErrNoSuchNamespace)
	if err == nil {
		err = w.checkOwn(found.metadata)
	}
	if err != nil && !missing {
		return err
	}
	listed := w.config.Now()
	list, err := w.config.Source(ctx)
	if err != nil {
		return err
	}
	if list.Partial {
		return list.Problem
	}
	if missing {
		found, err = w.create(ctx, list.Layout)
		if err != nil {
			return fmt.Errorf("create the table: %w", err)
		}
	}
	place, err := w.openStore(found.metadata.Location())
	if err != nil {
		return fmt.Errorf("the table's files: %w", err)
	}
	defer place.close()
	lake := w.open(ctx, found, place)
	if err := w.readBack(lake); err != nil {
		return err
	}
	if err := w.bringUpToDate(ctx, lake, list); err != nil {
		return err
	}
	w.synced = timerange.At(listed)
	w.caughtUp = true
	return w.tend(ctx, lake)
}

const (
	// sourceProperty names what a table is a copy of. It also marks each snapshot that a sink has made.
	sourceProperty = "decant.source"
	// A snapshot also says which sink made it, and with what Origin.
	sinkProperty   = "decant.sink"
	originProperty = "decant.origin"
)

func (w *Writer) create(ctx context.Context, layout *feed.Layout) (loaded, error) {
	schema, spec := design(layout, w.config.Sink.Scale())
	return w.home.create(ctx, schema, spec, map[string]string{
		sourceProperty:                            string(w.config.Name),
		table.MaxSnapshotAgeMsKey:                 fmt.Sprint(snapshotAge.Milliseconds()),
		table.MinSnapshotsToKeepKey:               fmt.Sprint(leastSnapshots),
		table.MetadataDeleteAfterCommitEnabledKey: "true",
	})
}

// checkOwn refuses a table, or a snapshot, that this sink would overwrite.
func (w *Writer) checkOwn(metadata table.Metadata) error {
	owner := pinot.TableName(metadata.Properties()[sourceProperty])
	if owner.Fold() != w.config.Name.Fold() {
		return fmt.Errorf("the Iceberg table exists, and is not from %s; give the sink a table of its own", w.config.Name)
	}
	head := metadata.CurrentSnapshot()
	if head == nil {
		return nil
	}
	if head.Summary == nil || head.Summary.Properties[sourceProperty] == "" {
		return fmt.Errorf("someone else has committed snapshot %d to the Iceberg table, and the sink would overwrite it; "+
			"roll the table back to the sink's last snapshot, or give the sink another table", head.SnapshotID)
	}
	// A sink that was dropped and made again goes on with its table.
	made := head.Summary.Properties
	if made[sinkProperty] != string(w.config.Sink.ID) && made[originProperty] != w.config.Origin {
		return fmt.Errorf("the Iceberg table has the rows of %s, not of %s; give the sink a table of its own", made[originProperty], w.config.Origin)
	}
	return nil
}

// readBack finds out what the table holds, unless it is as this writer left it.
func (w *Writer) readBack(l *lake) error {
	if l.version() == w.version {
		return nil
	}
	known := map[string]*dataFile{}
	for _, file := range w.committed {
		known[file.entry.FilePath()] = file
	}
	committed, err := l.dataFiles(known)
	if err != nil {
		return fmt.Errorf("read the table back: %w", err)
	}
	w.unstage(l, func(*batch) bool { return true })
	w.version = l.version()
	w.committed = committed
	w.held = stamps{}
	for _, file := range committed {
		for _, r := range file.Runs {
			w.held[r.Label] = r.Stamp
		}
	}
	return nil
}

// unstage forgets some batches. It deletes their files unless a commit may have named them.
func (w *Writer) unstage(l *lake, useless func(*batch) bool) {
	w.staged = slices.DeleteFunc(w.staged, func(b *batch) bool {
		if !useless(b) {
			return false
		}
		if !b.offered {
			l.files.discard(pathsOf(b.files))
		}
		return true
	})
}

func (w *Writer) bringUpToDate(ctx context.Context, l *lake, list *feed.Listing) error {
	change, err := l.begin(list.Layout, w.config.Sink.Scale())
	if err != nil {
		return err
	}
	goal, err := w.aim(list, change.shape)
	if err != nil {
		return err
	}
	if err := w.stage(ctx, l, change.shape, list.Buckets, goal); err != nil {
		return err
	}
	return w.commit(ctx, l, change, goal)
}

// goal is what the table is to hold.
type goal struct {
	stamps    stamps
	streaming map[feed.Label]bool
	// final are the buckets that Pinot's retention has cut into, and spared all that stay as they are.
	final  map[feed.Label]bool
	spared func(feed.Label) bool
}

// aim takes the buckets that are not to be written out of the listing.
func (w *Writer) aim(list *feed.Listing, s *shape) (*goal, error) {
	now := w.config.Now()
	g := &goal{stamps: stamps{}, streaming: map[feed.Label]bool{}, final: map[feed.Label]bool{}}
	listed := list.ByLabel()
	differing := map[feed.Label]feed.Copy{}
	for _, file := range w.committed {
		for _, r := range file.Runs {
			if listed[r.Label] == nil || s.stampOf(listed[r.Label]) != r.Stamp {
				differing[r.Label] = feed.Copy{Label: r.Label, From: r.From, Final: r.Final}
			}
		}
	}
	var final []feed.Copy
	for label, held := range differing {
		isFinal, err := list.Origin.IsFinal(held, listed[label], now)
		if err != nil {
			return nil, err
		}
		if isFinal {
			g.final[label] = true
			final = append(final, held)
		}
	}
	g.spared = list.Spare(final, now)
	for _, b := range list.Buckets {
		g.stamps[b.Label] = s.stampOf(b)
		g.streaming[b.Label] = b.Streaming
	}
	return g, nil
}

// stage writes the buckets that neither the table nor a staged batch has.
func (w *Writer) stage(ctx context.Context, l *lake, s *shape, buckets []*feed.Bucket, g *goal) error {
	now := w.config.Now()
	w.unstage(l, func(b *batch) bool { return !b.serves(g) || now.Sub(b.began) > longestStaging })
	have := maps.Clone(w.held)
	for _, b := range w.staged {
		for label, stamp := range b.stamps {
			if g.stamps[label] == stamp {
				have[label] = stamp
			}
		}
	}
	due := slices.DeleteFunc(slices.Clone(buckets), func(b *feed.Bucket) bool { return have[b.Label] == g.stamps[b.Label] })
	for len(due) > 0 {
		written, err := writeBatch(ctx, l, s, due)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		written.began = now
		w.staged = append(w.staged, written)
		due = due[len(written.stamps):]
	}
	return nil
}
