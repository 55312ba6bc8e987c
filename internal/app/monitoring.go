package app

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"decant/catalog"
	"decant/internal/metrics"
	"decant/internal/pinot"
	"decant/internal/report"
	"decant/internal/verify"
	"decant/web"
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
	config := a.verifying(p)
	config.Share = share
	verifier := verify.New(config)
	p.queries.Sampler, p.loops = verifier, append(p.loops, verifier.Run)
}

// verifying is the Config of a Verifier that samples nothing.
func (a *App) verifying(p *parts) verify.Config {
	return verify.Config{
		Client: a.client, Catalog: a.catalog, Monitor: a.monitor, Queries: p.queries, Concurrency: a.config.VerifyConcurrency,
		Pause: min(a.config.PollInterval, 2*time.Second), Report: p.metrics.Verified, Now: a.config.Now, Log: a.config.Log,
	}
}

// wireReports comes after the sinks and the log of traffic, which it reports on.
func (a *App) wireReports(p *parts, controller *web.Config) {
	p.reports = report.New(report.Config{
		Client: a.client, Catalog: a.catalog, Monitor: a.monitor, Refresher: p.refresher, Memory: p.memory, Traffic: controller.Traffic, Sinks: p.sinks,
		NoRewrite: !a.config.Rewrite, Shadow: a.config.Shadow, CatalogAge: a.catalogAge, Now: a.config.Now,
	})
	a.closers = append(a.closers, p.reports.Close)
	p.statements.Reports, controller.Reports = p.reports, p.reports
}

func (a *App) serveMetrics(p *parts) http.Handler {
	return p.metrics.Handler(metrics.Source{
		Report: p.reports.Everything,
		Visible: func(ctx context.Context, caller pinot.Identity) ([]*catalog.Entry, error) {
			return p.rights.Of(caller).Views(ctx)
		},
	})
}
