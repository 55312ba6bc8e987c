// Package build computes the rows of one bucket of a view, and proves what it has read.
//
// A view that stores states is built by a stateBuilder, which merges the states of named
// segments. A view that stores rows is built by a rowBuilder, which has Pinot run the
// view's query, or it is mended by a patcher. None of them publishes: package refresh decides what to build, and does that.
package build

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/storage"
	"decant/internal/timerange"
)

// Config is what a Builder needs.
type Config struct {
	Client  *pinot.Client
	Monitor *freshness.Monitor
	Store   *storage.Store
	// Timeout bounds each query.
	Timeout time.Duration
	Now     func() time.Time
	Log     *slog.Logger
}

// Builder builds the buckets of one view. It is safe for concurrent use.
type Builder struct {
	client  *pinot.Client
	monitor *freshness.Monitor
	store   *storage.Store
	timeout time.Duration
	now     func() time.Time
	log     *slog.Logger
	loads   *loadChecker
	memory  *memory
	track   *Track // see On
}

// New makes a Builder for a view.
func New(config Config) *Builder {
	return &Builder{
		client: config.Client, monitor: config.Monitor, store: config.Store, timeout: config.Timeout, now: config.Now, log: config.Log,
		loads: &loadChecker{client: config.Client, monitor: config.Monitor}, memory: &memory{},
	}
}

// Prepare comes before the builds of a pass, and gives the status to build by.
func (b *Builder) Prepare(ctx context.Context, status *freshness.Status) (*freshness.Status, error) {
	status, err := b.loads.checkDates(ctx, status)
	if err != nil {
		return nil, err
	}
	b.loads.forgetUnlisted(status)
	return status, b.methodFor(status.View).checkView(ctx, status)
}

// method is one of the two ways to compute a bucket.
type method interface {
	// checkView fails if the buckets together would not hold all of the view's rows.
	checkView(context.Context, *freshness.Status) error
	// compute fills in the attempt's bucket, and proves that it has the rows of its fingerprint.
	compute(context.Context, *attempt) error
}

func (b *Builder) methodFor(view *catalog.View) method {
	if view.HasStates() {
		return stateBuilder{}
	}
	return rowBuilder{client: b.client, loads: b.loads}
}

// Build computes and stores a bucket, which is then ready to be published. If extend is
// not nil, it is the range's valid bucket, and only the segments added since are read.
func (b *Builder) Build(ctx context.Context, status *freshness.Status, r timerange.Range, extend *freshness.Bucket) (*catalog.Bucket, error) {
	sources := status.Sources(r)
	read := sources
	old := &catalog.Bucket{}
	if extend != nil && extend.Mergeable() {
		read = extend.Added
		old = extend.Bucket
	}
	reloadable, err := b.loads.awaitLoaded(ctx, status, read)
	if err != nil {
		return nil, err
	}
	bucket := &catalog.Bucket{ID: catalog.NewID(), Range: r, Built: timerange.At(b.now())}
	bucket.Fingerprint = status.Fingerprint(r, sources, reloadable || old.Fingerprint.Reloaded != nil)
	if len(read) < len(sources) && !old.Fingerprint.DatesChecked {
		bucket.Fingerprint.DatesChecked = false // the old segments have not been looked at
	}
	err = b.attempt(ctx, status, read, old, bucket, b.methodFor(status.View).compute)
	if err != nil {
		return nil, err
	}
	bucket.Built = timerange.At(b.now())
	return bucket, nil
}

// Rewrite gives a bucket new parts, from those of an old one and no segment.
func (b *Builder) Rewrite(ctx context.Context, view *catalog.Entry, old, bucket *catalog.Bucket) error {
	status := b.monitor.Status(view)
	if status.Problem != nil {
		return status.Problem
	}
	bucket.ID = catalog.NewID()
	bucket.Parts = nil
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	return b.attempt(ctx, status, nil, old, bucket, func(ctx context.Context, a *attempt) error {
		if err := writeCounted(ctx, a); err != nil {
			return err
		}
		return a.awaitParts(ctx)
	})
}

// attempt runs some work on a bucket, with all its queries on one broker.
func (b *Builder) attempt(ctx context.Context, status *freshness.Status, read []freshness.Segment, old, bucket *catalog.Bucket, work func(context.Context, *attempt) error) error {
	broker, err := b.client.OpenSession(ctx, status.Base)
	if err != nil {
		return err
	}
	defer broker.Close()
	from := &source{status: status, segments: read, broker: broker, options: b.queryOptions(), now: b.now}
	err = work(ctx, &attempt{track: b.track, monitor: b.monitor, loads: b.loads, store: b.store, log: b.log, status: status, source: from, old: old, bucket: bucket})
	if errors.Is(err, pinot.ErrOtherBroker) {
		return pinot.Unsettled("%v", err)
	}
	return err
}

func (b *Builder) queryOptions() pinot.Options {
	options := pinot.Options{
		pinot.OptionTimeout:             strconv.FormatInt(b.timeout.Milliseconds(), 10),
		"enableMaterializedViewRewrite": "false",
	}
	if b.track != nil {
		return onOneReplica(options)
	}
	return options
}
