package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"decant/catalog"
	"decant/freshness"
)

// View is how a view stands at a scrape.
type View struct {
	*freshness.Status
	// Unchecked is the time since its base table was last checked.
	Unchecked time.Duration
	// Failures counts what this instance failed at and has not done since.
	Failures int

	FailingSinks int
	SinkLag      time.Duration
}

// gauge is a figure of each view, and of all of them together.
type gauge struct {
	all, each *prometheus.Desc
	of        func(View) float64
	combine   func(a, b float64) float64
}

func newGauge(all, each, help string, combine func(a, b float64) float64, of func(View) float64) gauge {
	return gauge{prometheus.NewDesc(all, help, nil, nil), viewDesc(each, help), of, combine}
}

func viewDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"view"}, nil)
}

func sum(a, b float64) float64     { return a + b }
func largest(a, b float64) float64 { return max(a, b) }

func one(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

var (
	gauges = []gauge{
		newGauge("decant_valid_buckets", "decant_view_valid_buckets", "Buckets that queries may read.",
			sum, func(v View) float64 { return float64(v.Count(freshness.Valid)) }),
		newGauge("decant_stale_buckets", "decant_view_stale_buckets", "Buckets that must be rebuilt before they are read.",
			sum, func(v View) float64 { return float64(v.Count(freshness.Stale)) }),
		newGauge("decant_failing_builds", "decant_view_failing_builds", "Buckets, or whole passes, whose last attempt on this instance failed.",
			sum, func(v View) float64 { return float64(v.Failures) }),
		newGauge("decant_quarantined_views", "decant_view_quarantined", "Views that verification found wrong.",
			sum, func(v View) float64 { return one(v.Quarantined != 0) }),
		newGauge("decant_unusable_views", "decant_view_unusable", "Views whose base table is gone, changed or unchecked.",
			sum, func(v View) float64 { return one(v.Problem != nil) }),
		newGauge("decant_freshness_check_age_seconds", "decant_view_freshness_check_age_seconds", "Time since the base table was checked; of all views, the longest.",
			largest, func(v View) float64 { return v.Unchecked.Seconds() }),
		newGauge("decant_failing_sinks", "decant_view_failing_sinks", "Sinks that cannot write.",
			sum, func(v View) float64 { return float64(v.FailingSinks) }),
		newGauge("decant_sink_lag_seconds", "decant_view_sink_lag_seconds", "Age of the oldest change that a sink may not have written.",
			largest, func(v View) float64 { return v.SinkLag.Seconds() }),
	}
	viewCount     = prometheus.NewDesc("decant_views", "Materialized views.", nil, nil)
	viewBuilt     = viewDesc("decant_view_last_build_timestamp_seconds", "When a bucket was last built, or 0.")
	viewQueries   = viewDesc("decant_view_hits_total", "Queries of which this was the main view.")
	viewRowsSaved = viewDesc("decant_view_rows_saved_total", "Rows that those queries spared Pinot from reading.")
)

func (m *Metrics) collectViews(views []View, visible []*catalog.Entry) func(chan<- prometheus.Metric) {
	m.forgetDropped(views)
	named := map[catalog.ID]bool{}
	for _, view := range visible {
		named[view.ID] = true
	}
	// A table's sinks count in the totals, and the table is no view.
	count := len(slices.DeleteFunc(slices.Clone(views), func(view View) bool { return view.StandsForTable }))
	return func(out chan<- prometheus.Metric) {
		out <- prometheus.MustNewConstMetric(viewCount, prometheus.GaugeValue, float64(count))
		for _, g := range gauges {
			var all float64
			for _, view := range views {
				all = g.combine(all, g.of(view))
			}
			out <- prometheus.MustNewConstMetric(g.all, prometheus.GaugeValue, all)
		}
		for _, view := range views {
			if named[view.ID] {
				m.collectView(out, view)
			}
		}
	}
}

func (m *Metrics) collectView(out chan<- prometheus.Metric, view View) {
	name, used := string(view.Name), m.usageOf(view.ID)
	for _, g := range gauges {
		out <- prometheus.MustNewConstMetric(g.each, prometheus.GaugeValue, g.of(view), name)
	}
	out <- prometheus.MustNewConstMetric(viewBuilt, prometheus.GaugeValue, float64(view.LastBuilt().Time().Unix()), name)
	out <- prometheus.MustNewConstMetric(viewQueries, prometheus.CounterValue, float64(used.queries.Load()), name)
	out <- prometheus.MustNewConstMetric(viewRowsSaved, prometheus.CounterValue, float64(used.rowsSaved.Load()), name)
}

func (m *Metrics) forgetDropped(views []View) {
	for id := range m.usage.Range {
		if !slices.ContainsFunc(views, func(view View) bool { return view.ID == id }) {
			m.usage.Delete(id)
		}
	}
}
