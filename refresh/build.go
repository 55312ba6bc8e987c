package refresh

import (
	"context"
	"errors"
	"fmt"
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
	broker *pinot.Session      // so that every query sees one routing table
	read   []freshness.Segment // the segments to read
	old    *catalog.Bucket     // what they are merged into; empty in a full build
	bucket *catalog.Bucket
	// lastRead is when the base table last answered.
	lastRead time.Time
}

func (w *worker) buildBucket(ctx context.Context, lease *catalog.Lease, status *freshness.Status, j job) error {
	sources := status.Sources(j.Range)
	// A general view also has the rows of consuming segments, and of no rows at all.
	if len(sources) == 0 && (status.HasStates() || status.Time != nil && len(w.survey.live.Within(j.Range)) == 0) {
		return lease.Withdraw(ctx, j.Range)
	}
	b := &build{worker: w, status: status, read: sources, old: &catalog.Bucket{}, bucket: &catalog.Bucket{ID: catalog.NewID(), Range: j.Range, Pass: j.pass}}
	if j.extend != nil && j.extend.Mergeable() {
		b.read, b.old = j.extend.Added, j.extend.Bucket
	}
	reloadable, err := w.awaitLoaded(ctx, status, b.read)
	if err != nil {
		return err
	}
	b.bucket.Fingerprint = status.Fingerprint(j.Range, sources, reloadable || b.old.Fingerprint.Reloaded != nil)
	if len(b.read) < len(sources) && !b.old.Fingerprint.DatesChecked {
		b.bucket.Fingerprint.DatesChecked = false // the old segments have not been looked at
	}
	b.bucket.Built = timerange.At(w.Now()) // for the checks, until it is known
	b.broker, err = w.Client.OpenSession(ctx, status.Base)
	if err != nil {
		return err
	}
	defer b.broker.Close()
	err = b.run(ctx)
	if errors.Is(err, pinot.ErrOtherBroker) {
		return unsettled("%v", err)
	}
	if err != nil {
		return err
	}
	b.bucket.Built = timerange.At(w.Now())
	w.Log.Debug("built a bucket", "view", status.Name, "bucket", j.Range, "segments", len(b.read), "rows", b.bucket.Rows())
	return lease.Publish(ctx, b.bucket)
}

func (b *build) run(ctx context.Context) error {
	steps := []func(context.Context) error{b.checkTimestampIndex, b.count, b.write, b.confirm}
	if !b.status.HasStates() {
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
	if err != nil {
		return err
	}
	return checkStillRouted(ctx, b.broker, b.status.Inventory.Table, b.read)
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

func checkBoundary(ctx context.Context, session *pinot.Session, inventory *freshness.Inventory) error {
	if !inventory.Table.Hybrid() {
		return nil
	}
	boundary, err := freshness.Boundary(ctx, inventory.Table, session.Broker())
	if err == nil && boundary != inventory.Boundary {
		return unsettled("the time boundary is moving")
	}
	return err
}
