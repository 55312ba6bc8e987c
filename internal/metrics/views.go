package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"decant/catalog"
	"decant/internal/report"
	"decant/internal/sink"
	"decant/internal/timerange"
)

// gauge is a figure of each view or sink, which is given for each view and for all together.
type gauge[T any] struct {
	all, each *prometheus.Desc
	of        func(T) float64
	combine   func(a, b float64) float64
}

func newGauge[T any](all, each, help string, combine func(a, b float64) float64, of func(T) float64) gauge[T] {
	return gauge[T]{prometheus.NewDesc(all, help, nil, nil), viewDesc(each, help), of, combine}
}

func (g gauge[T]) over(items ...T) (figure float64) {
	for _, item := range items {
		figure = g.combine(figure, g.of(item))
	}
	return figure
}

func viewDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"view"}, labels...), nil)
}

func gaugeOf(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func counterOf(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, labels...)
}

func sum(a, b float64) float64     { return a + b }
func largest(a, b float64) float64 { return max(a, b) }

func seconds(span timerange.Span) float64 { return float64(span) / float64(timerange.Second) }

func one(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

var (
	viewGauges = []gauge[*report.View]{
		newGauge("decant_valid_buckets", "decant_view_valid_buckets", "Buckets that queries may read.",
			sum, func(v *report.View) float64 { return float64(v.Valid) }),
		newGauge("decant_stale_buckets", "decant_view_stale_buckets", "Buckets that must be rebuilt before they are read.",
			sum, func(v *report.View) float64 { return float64(v.Stale) }),
		newGauge("decant_missing_buckets", "decant_view_missing_buckets", "Buckets that are due and have never been built.",
			sum, func(v *report.View) float64 { return float64(v.Missing) }),
		newGauge("decant_lag_seconds", "decant_view_lag_seconds", "Age of the oldest change that a view's stored rows may lack; of all views, the longest.",
			largest, func(v *report.View) float64 { return seconds(v.Lag) }),
		newGauge("decant_memory_bytes", "decant_view_memory_bytes", "Memory that this instance holds views' parts in.",
			sum, func(v *report.View) float64 { return float64(v.MemoryBytes) }),
		newGauge("decant_time_saved_seconds", "decant_view_time_saved_seconds", "How much sooner than the broker the timed hits were answered.",
			sum, func(v *report.View) float64 { return v.Use.TimeSaved.Seconds() }),
		newGauge("decant_failing_builds", "decant_view_failing_builds", "Buckets, or whole passes, whose last attempt on this instance failed.",
			sum, func(v *report.View) float64 { return float64(v.FailedHere) }),
		newGauge("decant_quarantined_views", "decant_view_quarantined", "Views that verification found wrong.",
			sum, func(v *report.View) float64 { return one(v.Status.Quarantined != 0) }),
		newGauge("decant_unusable_views", "decant_view_unusable", "Views whose base table is gone, changed or unchecked.",
			sum, func(v *report.View) float64 { return one(v.Status.Problem != nil) }),
		newGauge("decant_freshness_check_age_seconds", "decant_view_freshness_check_age_seconds", "Time since the base table was checked; of all views, the longest.",
			largest, func(v *report.View) float64 { return v.Unchecked.Seconds() }),
	}
	sinkGauges = []gauge[sink.Status]{
		newGauge("decant_failing_sinks", "decant_view_failing_sinks", "Sinks that cannot write.",
			sum, func(s sink.Status) float64 { return one(s.State == sink.Failing) }),
		newGauge("decant_sink_lag_seconds", "decant_view_sink_lag_seconds", "Age of the oldest change that a sink may not have written.",
			largest, func(s sink.Status) float64 { return seconds(s.Lag) }),
	}
	viewCount    = prometheus.NewDesc("decant_views", "Materialized views.", nil, nil)
	viewsInState = prometheus.NewDesc("decant_views_by_state", "Materialized views in a state.", []string{"state"}, nil)
	diskBytes    = prometheus.NewDesc("decant_disk_bytes", "Storage that all replicas of the views take in Pinot.", nil, nil)

	viewState     = viewDesc("decant_view_state", "1 for the view's state, and 0 for the others.", "state")
	viewDiskBytes = viewDesc("decant_view_disk_bytes", "Storage that all replicas of the view take in Pinot.")
	viewBuilt     = viewDesc("decant_view_last_build_timestamp_seconds", "When a bucket was last built, or 0.")
	viewBuildTime = viewDesc("decant_view_last_build_duration_seconds", "Time of the latest pass that built something.")
	viewUpkeep    = viewDesc("decant_view_upkeep_seconds_total", "Time of all of this instance's passes.")
	viewQueries   = viewDesc("decant_view_hits_total", "Queries of which this was the main view.")
	viewRowsSaved = viewDesc("decant_view_rows_saved_total", "Rows that those queries spared Pinot from reading.")
)

func (m *Metrics) collectViews(all report.Everything, visible []*catalog.Entry) func(chan<- prometheus.Metric) {
	m.forgetDropped(all.Views)
	named := map[catalog.ID]bool{}
	for _, view := range visible {
		named[view.ID] = true
	}
	return func(out chan<- prometheus.Metric) {
		collectTotals(out, all)
		for _, view := range all.Views {
			if named[view.Status.ID] {
				m.collectView(out, view, slices.DeleteFunc(slices.Clone(all.Sinks), func(s sink.Status) bool { return s.Source != view.Status.Name }))
			}
		}
	}
}

func collectTotals(out chan<- prometheus.Metric, all report.Everything) {
	out <- gaugeOf(viewCount, float64(len(all.Views)))
	totals := report.Sum(all.Views, all.Sinks, nil)
	counts := map[report.State]int{}
	for _, count := range totals.States {
		counts[count.State] = count.Views
	}
	for _, state := range report.States {
		out <- gaugeOf(viewsInState, float64(counts[state]), string(state))
	}
	if totals.DiskBytes != nil {
		out <- gaugeOf(diskBytes, float64(*totals.DiskBytes))
	}
	for _, g := range viewGauges {
		out <- gaugeOf(g.all, g.over(all.Views...))
	}
	for _, g := range sinkGauges {
		out <- gaugeOf(g.all, g.over(all.Sinks...))
	}
}

func (m *Metrics) collectView(out chan<- prometheus.Metric, view *report.View, sinks []sink.Status) {
	name, used := string(view.Status.Name), m.usageOf(view.Status.ID)
	for _, state := range report.States {
		out <- gaugeOf(viewState, one(view.State == state), name, string(state))
	}
	if view.DiskBytes != nil {
		out <- gaugeOf(viewDiskBytes, float64(*view.DiskBytes), name)
	}
	for _, g := range viewGauges {
		out <- gaugeOf(g.each, g.of(view), name)
	}
	for _, g := range sinkGauges {
		out <- gaugeOf(g.each, g.over(sinks...), name)
	}
	out <- gaugeOf(viewBuilt, float64(view.Status.LastBuilt().Time().Unix()), name)
	out <- gaugeOf(viewBuildTime, seconds(view.LastBuild), name)
	out <- counterOf(viewUpkeep, seconds(view.Upkeep), name)
	out <- counterOf(viewQueries, float64(used.queries.Load()), name)
	out <- counterOf(viewRowsSaved, float64(used.rowsSaved.Load()), name)
}

func (m *Metrics) forgetDropped(views []*report.View) {
	for id := range m.usage.Range {
		if !slices.ContainsFunc(views, func(view *report.View) bool { return view.Status.ID == id }) {
			m.usage.Delete(id)
		}
	}
}
