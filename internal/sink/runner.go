package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"decant/catalog"
	"decant/internal/clock"
	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sink/feed"
	"decant/internal/sink/table"
	"decant/internal/timerange"
)

// runner runs one sink whenever this instance can have its lease.
type runner struct {
	config *Config
	forget func(catalog.ID) // tells the Manager that the runner has ended
	sink   catalog.Sink
	stop   context.CancelFunc
	ended  chan struct{}

	mu      sync.Mutex
	report  catalog.SinkReport
	holding bool
}

func newRunner(m *Manager, sink catalog.Sink, stop context.CancelFunc) *runner {
	return &runner{config: &m.Config, forget: m.forget, sink: sink, stop: stop, ended: make(chan struct{}), report: catalog.SinkReport{Synced: timerange.At(m.Now())}}
}

func (r *runner) run(ctx context.Context) {
	defer close(r.ended)
	defer r.forget(r.sink.ID)
	for again := true; again; again = clock.Sleep(ctx, r.config.Interval) == nil {
		// An instance that may not write there leaves the lease to one that may.
		err := r.config.Targets.check(r.sink)
		if err == nil {
			err = r.underLease(ctx)
		}
		if errors.Is(err, catalog.ErrLeaseHeld) || errors.Is(err, catalog.ErrLeaseLost) {
			err = nil
		}
		if ctx.Err() == nil {
			r.note(nil, err)
		}
	}
	if r.config.Catalog.Snapshot().ViewOf(r.sink.ID) == nil {
		parting, done := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer done()
		_ = r.config.Catalog.ForgetSink(parting, r.sink.ID) // what is left does no harm, and every instance tries
	}
}

func (r *runner) underLease(ctx context.Context) error {
	return r.config.Catalog.Hold(ctx, r.sink.ID, r.config.Now(), r.config.LeasePatience, func(ctx context.Context, _ *catalog.Lease) error {
		last, _ := r.config.Catalog.SinkReport(ctx, r.sink.ID) // without it the lag counts from this instance's start
		r.hold(true, last.Synced)
		defer r.hold(false, 0)

		ctx, cancel := context.WithCancel(ctx)
		var reporting sync.WaitGroup
		defer reporting.Wait()
		defer cancel()
		reporting.Go(func() {
			for r.config.LeasePatience > 0 && clock.Sleep(ctx, r.config.LeasePatience/5) == nil {
				report, _ := r.current()
				_ = r.config.Catalog.ReportSink(ctx, r.sink.ID, report) // the others see the report grow old
			}
		})
		return panics.Contain(r.config.Log, "writing sink "+r.sink.Name, func() error { return r.follow(ctx) })
	})
}

// follow makes rounds until ctx ends.
func (r *runner) follow(ctx context.Context) error {
	view := r.config.Catalog.Snapshot().ViewOf(r.sink.ID)
	if view == nil {
		return nil
	}
	report, _ := r.current()
	cluster, err := r.config.Refresher.Monitor.Cluster(ctx)
	if err != nil {
		return pinot.Unsettled("cannot read the cluster's name: %v", err)
	}
	origin := fmt.Sprintf("table %s of cluster %s", cmp.Or(view.Base, view.Name), cluster.Name)
	w, err := r.config.Targets.open(r.sink, view.Name, origin, r.source(view), r.config.Now, report.Synced)
	if err != nil {
		return err
	}
	defer w.Close()
	for {
		err := w.Round(ctx)
		if ctx.Err() == nil {
			r.note(w, err)
		}
		if clock.Sleep(ctx, w.Pause(r.config.Interval)) != nil {
			return ctx.Err()
		}
	}
}

func (r *runner) source(view *catalog.Entry) feed.Source {
	config := r.config
	if view.StandsForTable {
		return table.New(table.Config{Client: config.Client, Monitor: config.Refresher.Monitor, Now: config.Now}, view.Name, r.sink.Key).List
	}
	return (&viewSource{client: config.Client, catalog: config.Catalog, refresher: config.Refresher, sink: r.sink}).list
}

func (r *runner) hold(holding bool, synced timerange.Instant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holding = holding
	r.report.CaughtUp = false
	if synced != 0 {
		r.report.Synced = synced
	}
}

// patience is how long a sink may be behind before it reports a passing error.
const patience = 10 * time.Second

// passing tells the errors that come with every commit of a segment, every start of
// Decant and every end of a sink.
func passing(err error) bool {
	return errors.Is(err, pinot.ErrUnsettled) || reason.Of(err, reason.QueryFailed).Code == reason.FreshnessUnknown || errors.Is(err, catalog.ErrNotFound)
}

// note records the outcome of a round, or with no writer that of an attempt to start.
func (r *runner) note(w writer, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w != nil {
		r.report.Synced, r.report.CaughtUp = w.Progress()
	}
	if err == nil || passing(err) && r.config.Now().Sub(r.report.Synced.Time()) < patience {
		r.report.Error = ""
		return
	}
	if r.report.Error == "" {
		r.config.Log.Warn("a sink cannot write; trying again", "sink", r.sink.Name, "error", err)
	}
	r.report.Error = err.Error()
}

// current gives this instance's report, and whether it is the one that runs the sink.
func (r *runner) current() (report catalog.SinkReport, holding bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report.At = timerange.At(r.config.Now())
	return r.report, r.holding
}
