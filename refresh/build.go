package refresh

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// build is one attempt at one bucket.
type build struct {
	*worker
	status *freshness.Status
	broker *pinot.Client       // one broker, so that every query sees one routing table
	read   []freshness.Segment // the segments to read
	old    *catalog.Bucket     // what they are merged into; empty in a full build
	bucket *catalog.Bucket
	// lastRead is when the base table last answered.
	lastRead time.Time
}

func (w *worker) buildBucket(ctx context.Context, lease *catalog.Lease, status *freshness.Status, j job) error {
	sources := status.Sources(j.Range)
	// A general view also has the rows of consuming segments, and of no rows at all.
	if len(sources) == 0 && (status.General == nil || status.Time != nil && len(w.survey.live.Within(j.Range)) == 0) {
		return lease.Withdraw(ctx, j.Range)
	}
	b := &build{worker: w, status: status, read: sources, old: &catalog.Bucket{}, bucket: &catalog.Bucket{ID: catalog.NewID(), Range: j.Range, Pass: j.pass}}
	if j.extend != nil {
		b.read, b.old = j.extend.Added, j.extend.Bucket
	}
	reloadable, err := w.awaitLoaded(ctx, status, b.read)
	if err != nil {
		return err
	}
	b.bucket.Fingerprint = status.Fingerprint(j.Range, sources, reloadable || b.old.Fingerprint.Reloaded != nil)
	if b.broker, err = w.Client.Pinned(ctx, status.Base); err != nil {
		return err
	}
	if err := b.run(ctx); err != nil {
		return err
	}
	b.bucket.Built = timerange.At(w.Now())
	w.Log.Debug("built a bucket", "view", status.Name, "bucket", j.Range, "segments", len(b.read), "rows", b.bucket.Rows())
	return lease.Publish(ctx, b.bucket)
}

func (b *build) run(ctx context.Context) error {
	steps := []func(context.Context) error{b.count, b.write, b.confirm}
	if b.status.General != nil {
		steps = b.generalSteps()
	}
	for _, step := range steps {
		err := step(ctx)
		if null, found := errors.AsType[nullError](err); found {
			// The finding is published, so that every instance knows it until the data changes.
			b.bucket.NullIn, b.bucket.Parts = string(null), nil
			for _, last := range b.status.Overlapping(b.bucket.Range) {
				if !last.Lost {
					b.bucket.Parts = last.Parts
				}
			}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// lastRows is how many rows the bucket had at its last build.
func (b *build) lastRows() (rows int64) {
	for _, last := range b.status.Overlapping(b.bucket.Range) {
		rows += last.Rows()
	}
	return rows
}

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
	return w.awaitSegments(ctx, status.Inventory, columns, segments)
}

func (w *worker) awaitSegments(ctx context.Context, inventory *freshness.Inventory, columns []string, segments []freshness.Segment) (reloadable bool, err error) {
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
	if job := inventory.LastReload; reloadable && job != nil && w.Now().Sub(job.Submitted.Time()) < time.Hour {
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

// checkServed checks that the broker returns every recorded row of the segments.
// It leaves out, with no error, those that it has no route to yet.
func checkServed(ctx context.Context, broker pinot.Counter, table *pinot.Table, segments []freshness.Segment) error {
	for _, config := range table.Configs {
		var names []string
		var recorded int64
		for _, segment := range segments {
			if segment.Type == config.Type {
				names, recorded = append(names, segment.Name), recorded+segment.Rows
			}
		}
		if len(names) == 0 || table.Upsert() && (config.Type == pinot.Realtime || !table.Hybrid()) {
			continue // superseded rows do not count; the bucket's proof stands in
		}
		name := table.Name
		if table.Hybrid() {
			name = name.With(config.Type) // which no time boundary cuts
		}
		served, err := broker.Count(ctx, name, pinot.InSegments(names))
		if err != nil || served != recorded {
			return unsettled("the broker returns %d of the %d rows in %d segments (%v)", served, recorded, len(names), err)
		}
	}
	return nil
}

// sourceFilter keeps the rows that the build reads.
func (b *build) sourceFilter(r timerange.Range) sql.Expr {
	return sql.Apply(sql.And, b.status.TimeFilter(timerange.Set{r}), pinot.InSegments(freshness.Names(b.read)))
}

// count finds how many rows the build must account for.
func (b *build) count(ctx context.Context) error {
	if err := checkServed(ctx, b.broker, b.status.Inventory.Table, b.read); err != nil {
		return err
	}
	if err := b.checkBoundary(ctx); err != nil {
		return err
	}
	where := b.sourceFilter(b.bucket.Range)
	source, err := b.countWhere(ctx, where, false)
	matched := source
	if err == nil && (b.status.Filter.Expr != nil || b.status.NullHandling) {
		matched, err = b.countWhere(ctx, sql.Apply(sql.And, where, b.status.Filter.Expr), b.status.NullHandling)
	}
	b.bucket.SourceRows, b.bucket.MatchedRows = b.old.SourceRows+source, b.old.MatchedRows+matched
	return err
}

func (b *build) countWhere(ctx context.Context, where sql.Expr, nulls bool) (int64, error) {
	count := &sql.Select{Items: []sql.SelectItem{{Expr: sql.Fn("COUNT", &sql.Star{})}}, From: b.status.Base.Source(), Where: where}
	if nulls { // a lone COUNT(*) lets nulls through some filters
		count.Items = append(count.Items, sql.SelectItem{Expr: sql.Fn("COUNT", pinot.SegmentName)})
	}
	options := b.queryOptions().With(pinot.OptionNullHandling, fmt.Sprint(nulls))
	rows, err := b.broker.Select(ctx, pinot.Query{Table: b.status.Base, SQL: count.String(), Options: options})
	b.lastRead = b.Now()
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	return rows[0][0].Int(), nil
}

func (b *build) checkBoundary(ctx context.Context) error {
	return checkBoundary(ctx, b.broker, b.status.Inventory)
}

func checkBoundary(ctx context.Context, broker *pinot.Client, inventory *freshness.Inventory) error {
	if !inventory.Table.Hybrid() {
		return nil
	}
	boundary, err := freshness.Boundary(ctx, inventory.Table, broker)
	if err == nil && boundary != inventory.Boundary {
		return unsettled("the time boundary is moving")
	}
	return err
}

// confirm waits until the brokers return the new parts whole, and checks that the
// bucket is not stale before it is published.
func (b *build) confirm(ctx context.Context) error {
	if err := b.awaitParts(ctx); err != nil {
		return err
	}
	if err := b.checkBoundary(ctx); err != nil {
		return err
	}
	return b.checkUnchanged(ctx)
}

// checkUnchanged needs a scan that began after the last read. Otherwise rows of a
// new upload could be published under the old CRC, and count as valid if that returns.
func (b *build) checkUnchanged(ctx context.Context) error {
	table, err := b.Monitor.CheckAfter(ctx, b.status.Base, b.lastRead)
	if err != nil {
		return unsettled("cannot check it after the build: %v", err)
	}
	if table.Inventory == b.status.Inventory {
		return nil
	}
	if cause := b.status.Recompare(b.bucket, table.Inventory); cause != "" && cause != freshness.NullFound {
		return unsettled("%s during the build", cause)
	}
	listed := loadedKeys(table.Inventory)
	for _, segment := range b.read {
		if !listed[loadedKey{segment.Hash, segment.Refreshed}] {
			return unsettled("segment %s was uploaded again during the build", segment.Name)
		}
	}
	return nil
}

func (b *build) awaitParts(ctx context.Context) error {
	if len(b.bucket.Parts) == 0 || slices.Equal(b.bucket.Parts, b.old.Parts) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, settleTime) // the wait holds a slot that other buckets need
	defer cancel()
	table, parts := b.status.Storage.Table, pinot.InSegments(catalog.PartNames(b.bucket))
	want := b.bucket.Rows() + int64(len(b.bucket.Parts))
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		var whole, short bool
		var failure error
		for _, broker := range b.Client.EachBroker(table) {
			// One that fails is down or serves other tenants.
			rows, err := broker.Count(ctx, table, parts)
			whole, short, failure = whole || err == nil && rows == want, short || err == nil && rows != want, err
			if whole && !short && b.hasMultiStage(ctx) { // which may be turned off, and then fails
				rows, err := broker.MultiStage().Count(ctx, table, parts)
				short = err == nil && rows != want
			}
		}
		if whole && !short {
			return nil
		}
		if err := sleep(ctx, pause); err != nil {
			return fmt.Errorf("the brokers do not serve the new parts of %s (%v): %w", table, failure, err) //nolint:errorlint // failure may be nil
		}
	}
}
