// Package metrics counts Decant's work for Prometheus.
//
// No label takes a caller's text. Anyone may read the totals, which alerts can rely
// on even while Pinot is down. The series that name a view go only to a scraper that
// may see the view.
package metrics

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"decant/broker"
	"decant/catalog"
	"decant/internal/access"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/reason"
	"decant/internal/report"
	"decant/internal/verify"
	"decant/internal/version"
)

// Metrics is one instance's counters.
type Metrics struct {
	registry *prometheus.Registry

	hits      map[plan.Mode]series
	misses    map[reason.Code]series
	rowsSaved prometheus.Counter
	usage     sync.Map // from catalog.ID to *usage

	buildTime     prometheus.Histogram
	buildFailures prometheus.Counter
	verifications *prometheus.CounterVec
}

// series is where one kind of query is counted. It is looked up once, at the start.
type series struct {
	count prometheus.Counter
	time  prometheus.Observer
}

// usage is what one view has done.
type usage struct{ queries, rowsSaved atomic.Int64 }

// New makes Metrics in which every total starts at zero.
func New() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry(), hits: map[plan.Mode]series{}, misses: map[reason.Code]series{}}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(m.registry)
	with.NewGauge(prometheus.GaugeOpts{
		Name: "decant_build_info", Help: "Always 1. The label is this instance's release.", ConstLabels: prometheus.Labels{"version": version.Release()},
	}).Set(1)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	hits := counter("decant_query_hits_total", "Queries that views answered.", "mode")
	misses := counter("decant_query_misses_total", "Queries that were forwarded.", "reason")
	latency := with.NewHistogramVec(prometheus.HistogramOpts{
		Name: "decant_query_duration_seconds", Help: "Time from a query's arrival to the end of its reply.",
		Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30},
	}, []string{"mode"})
	for mode, label := range map[plan.Mode]string{plan.Full: "full", plan.Split: "split"} {
		m.hits[mode] = series{hits.WithLabelValues(label), latency.WithLabelValues(label)}
	}
	for _, entry := range reason.All {
		m.misses[entry.Code] = series{misses.WithLabelValues(string(entry.Code)), latency.WithLabelValues("forwarded")}
	}
	m.rowsSaved = counter("decant_rows_saved_total", "Rows that views spared Pinot from reading.").WithLabelValues()
	m.buildTime = with.NewHistogram(prometheus.HistogramOpts{
		Name: "decant_build_duration_seconds", Help: "Time to build and publish one bucket.",
		Buckets: []float64{.25, .5, 1, 2.5, 5, 10, 30, 60, 150, 300, 600},
	})
	m.buildFailures = counter("decant_build_failures_total", "Attempts at a bucket that failed.").WithLabelValues()
	m.verifications = counter("decant_verifications_total", "Queries that were picked for comparison with the base table.", "verdict")
	for _, verdict := range verify.Verdicts {
		m.verifications.WithLabelValues(string(verdict))
	}
	return m
}

// Query is a broker.Observer.
func (m *Metrics) Query(outcome broker.Outcome) {
	if outcome.Plan == nil {
		m.misses[outcome.Miss.Code].add(outcome.Took)
		return
	}
	m.hits[outcome.Plan.Mode()].add(outcome.Took)
	m.rowsSaved.Add(float64(outcome.RowsSaved()))
	used := m.usageOf(outcome.Plan.MainView().ID)
	used.queries.Add(1)
	used.rowsSaved.Add(outcome.RowsSaved())
}

func (s series) add(took time.Duration) {
	s.count.Inc()
	s.time.Observe(took.Seconds())
}

func (m *Metrics) usageOf(view catalog.ID) *usage {
	used, ok := m.usage.Load(view)
	if !ok {
		used, _ = m.usage.LoadOrStore(view, &usage{})
	}
	return used.(*usage)
}

// Built counts an attempt at a bucket.
func (m *Metrics) Built(took time.Duration, err error) {
	if err != nil {
		m.buildFailures.Inc()
	} else {
		m.buildTime.Observe(took.Seconds())
	}
}

// Verified counts a verdict.
func (m *Metrics) Verified(verdict verify.Verdict) {
	m.verifications.WithLabelValues(string(verdict)).Inc()
}

// Source is how a scrape learns the state of the views.
type Source struct {
	Report func(context.Context) report.Everything
	// Visible lists the views that a caller may see.
	Visible func(context.Context, pinot.Identity) ([]*catalog.Entry, error)
}

// rightsTimeout keeps a scrape in time while no broker answers.
const rightsTimeout = 2 * time.Second

// Handler serves a scrape.
func (m *Metrics) Handler(source Source) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), rightsTimeout)
		defer cancel()
		visible, _ := source.Visible(ctx, access.Caller(r.Header)) // none, if Pinot cannot say
		current := prometheus.NewRegistry()
		all := source.Report(r.Context())
		current.MustRegister(prometheus.CollectorFunc(m.collectViews(all, visible)), prometheus.CollectorFunc(collectCluster(all)))
		promhttp.HandlerFor(prometheus.Gatherers{m.registry, current}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	}
}
