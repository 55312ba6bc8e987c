package app

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/metrics"
	"decant/internal/pinot"
	"decant/internal/verify"
	"decant/refresh"
)

// wireVerifier does nothing without --verify or --shadow.
func (a *App) wireVerifier(p *parts) {
	share := a.config.Verify
	if a.config.Shadow {
		share = cmp.Or(share, 1)
	}
	if share == 0 {
		return
	}
	verifier := verify.New(verify.Config{
		Client: a.client, Catalog: a.catalog, Monitor: a.monitor, Queries: p.queries, Share: share, Concurrency: a.config.VerifyConcurrency,
		Pause: min(a.config.PollInterval, 2*time.Second), Report: p.metrics.Verified, Now: a.config.Now, Log: a.config.Log,
	})
	p.queries.Sampler, p.loops = verifier, append(p.loops, verifier.Run)
}

func (a *App) serveMetrics(p *parts) http.Handler {
	visible := func(ctx context.Context, caller pinot.Identity) ([]*catalog.Entry, error) {
		return p.rights.Of(caller).Views(ctx)
	}
	return p.metrics.Handler(metrics.Source{CatalogAge: a.catalogAge, Standing: a.catalog.Standing, Visible: visible, Views: func() []metrics.View {
		var views []metrics.View
		for _, view := range a.catalog.Snapshot().Views {
			if view.Replaces == "" { // or it would share its name with another
				views = append(views, a.measure(view, p))
			}
		}
		for _, table := range a.catalog.Snapshot().Tables {
			measured := metrics.View{Status: &freshness.Status{Entry: table}}
			measured.FailingSinks, measured.SinkLag = p.sinks.Health(table.View)
			views = append(views, measured)
		}
		return views
	}})
}

func (a *App) measure(view *catalog.Entry, p *parts) metrics.View {
	_, checked := a.monitor.OldestCheck(view.View)
	if checked.IsZero() {
		checked = slices.MaxFunc([]time.Time{a.started, view.Created.Time()}, time.Time.Compare)
	}
	lasting := slices.DeleteFunc(p.refresher.Progress(view.ID).Failures, refresh.Failure.Passing)
	measured := metrics.View{Status: a.monitor.Status(view), Unchecked: a.config.Now().Sub(checked), Failures: len(lasting)}
	measured.FailingSinks, measured.SinkLag = p.sinks.Health(view.View)
	return measured
}
