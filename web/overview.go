package web

import (
	"net/http"
	"slices"

	"decant/broker"
	"decant/catalog"
	"decant/internal/access"
	"decant/internal/advisor/traffic"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/report"
	"decant/internal/sink"
	"decant/internal/timerange"
)

// This file gives the UI's pages about views what they show. They work nothing out themselves.

// period is the window of time that figures of use cover, and the number of its steps in a chart.
type period struct {
	window timerange.Span
	steps  int
}

func periodOf(r *http.Request) period {
	if r.URL.Query().Get("window") == "day" {
		return period{traffic.History, 24}
	}
	return period{timerange.Hour, 30}
}

// overview is what the UI shows of every view.
type overview struct {
	summary
	Title    pinot.TableName `json:"name"`
	Rewrites bool            `json:"rewriteEnabled"`
	Division string          `json:"division,omitempty"` // why a view that stores rows has the buckets that it has
	Grain    string          `json:"grain,omitempty"`
	Usage    traffic.Usage   `json:"usage"`
}

func (e *endpoint) overviewOf(view *report.View, p period) overview {
	status := view.Status
	o := overview{
		summary: e.summarize(view), Title: status.Name, Rewrites: !status.Policy.RewriteDisabled,
		Division: status.Division, Usage: e.Traffic.Usage(status.ID, p.window, p.steps),
	}
	if status.Time != nil {
		o.Grain = status.Time.Grain.String()
	}
	return o
}

func (e *endpoint) showOutages(w http.ResponseWriter, r *http.Request) {
	broker.WriteJSON(w, http.StatusOK, e.Reports.Outages(r.Context()))
}

func (e *endpoint) showViews(w http.ResponseWriter, r *http.Request) {
	ctx, caller, p := r.Context(), e.Rights.Of(access.Caller(r.Header)), periodOf(r)
	visible, err := caller.Everything(ctx)
	if err != nil {
		writeFailure(w, err)
		return
	}
	maySee := caller.TableFilter(ctx)
	tables := slices.DeleteFunc(e.Traffic.Tables(), func(table pinot.TableName) bool {
		allowed, _ := maySee(table) // a table that cannot be checked is not counted
		return !allowed
	})
	views := e.Reports.Views(ctx, slices.DeleteFunc(slices.Clone(visible), func(entry *catalog.Entry) bool { return entry.Plain }))
	sinks := e.Reports.SinksOf(ctx, visible)
	overviews := make([]overview, len(views))
	for i, view := range views {
		overviews[i] = e.overviewOf(view, p)
	}
	broker.WriteJSON(w, http.StatusOK, struct {
		Views   []overview    `json:"views"`
		Sinks   []sink.Status `json:"sinks"`
		Totals  report.Totals `json:"totals"`
		Usage   traffic.Tally `json:"usage"`
		Shared  bool          `json:"shared"`
		Warning string        `json:"warning,omitempty"`
	}{
		overviews, sinks, report.Sum(views, sinks, e.Reports.Outages(ctx)), e.Traffic.UsageOfTables(tables, p.window),
		e.Reports.Shared(), e.Refresher.Storage.Auditor.Standing(ctx).Warning(),
	})
}

func (e *endpoint) showView(w http.ResponseWriter, r *http.Request) {
	view := e.viewInPath(w, r)
	if view == nil {
		return
	}
	visible, err := e.Rights.Of(access.Caller(r.Header)).Everything(r.Context())
	if err != nil {
		writeFailure(w, err)
		return
	}
	reported := e.Reports.View(r.Context(), view)
	broker.WriteJSON(w, http.StatusOK, struct {
		overview
		Statement string          `json:"statement"`
		Schedule  string          `json:"schedule"`
		Storage   pinot.TableName `json:"storage"`
		Runtime   runtime         `json:"runtime"`
		Lineage   report.Lineage  `json:"lineage"`
		Shared    bool            `json:"shared"`
	}{
		e.overviewOf(reported, periodOf(r)), define.Statement(view.View), view.Refresh.String(), view.Storage.Table,
		runtimeOf(reported), e.Reports.Lineage(r.Context(), visible, view), e.Reports.Shared(),
	})
}

func (e *endpoint) showLineage(w http.ResponseWriter, r *http.Request) {
	visible, err := e.Rights.Of(access.Caller(r.Header)).Everything(r.Context())
	if err != nil {
		writeFailure(w, err)
		return
	}
	broker.WriteJSON(w, http.StatusOK, e.Reports.Lineage(r.Context(), visible, nil))
}

func (e *endpoint) showAdvice(w http.ResponseWriter, r *http.Request) {
	advice, err := e.Advisor.Advise(r.Context(), access.Caller(r.Header))
	if err != nil {
		writeFailure(w, err)
		return
	}
	broker.WriteJSON(w, http.StatusOK, advice)
}
