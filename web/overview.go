package web

import (
	"net/http"
	"slices"

	"decant/broker"
	"decant/freshness"
	"decant/internal/access"
	"decant/internal/advisor/traffic"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/timerange"
	"decant/refresh"
)

// health is a view's state in a word.
type health string

// The first of these that holds is the view's.
const (
	quarantined health = "quarantined"
	unusable    health = "unusable"
	failing     health = "failing"
	building    health = "building"
	paused      health = "paused"
	stale       health = "stale"
	empty       health = "empty"
	healthy     health = "healthy"
)

func healthOf(status *freshness.Status, work refresh.Progress) health {
	switch {
	case status.Quarantined != 0:
		return quarantined
	case problemOf(status) != nil:
		return unusable
	case slices.ContainsFunc(work.Failures, func(f refresh.Failure) bool { return !f.Passing() }):
		return failing
	case work.Done < work.Total:
		return building
	case status.Policy.Paused:
		return paused
	case status.Count(freshness.Stale) > 0:
		return stale
	case len(status.Compared) == 0:
		return empty
	}
	return healthy
}

// overview is what the UI shows of every view.
type overview struct {
	summary
	View       pinot.TableName `json:"name"`
	Health     health          `json:"health"`
	Rewrites   bool            `json:"rewriteEnabled"`
	ByNameOnly bool            `json:"byNameOnly"`
	Division   string          `json:"division,omitempty"` // why a view that is read only by name has the buckets that it has
	Grain      string          `json:"grain,omitempty"`
	Rows       int64           `json:"rows"`
	SourceRows int64           `json:"sourceRows"`
	Usage      traffic.Usage   `json:"usage"`
}

func (e *endpoint) overviewOf(status *freshness.Status, r *http.Request) overview {
	window, steps := timerange.Hour, 30
	if r.URL.Query().Get("window") == "day" {
		window, steps = traffic.History, 24
	}
	o := overview{
		summary: e.summarize(status), View: status.Name, Health: healthOf(status, e.Refresher.Progress(status.ID)),
		Rewrites: !status.Policy.RewriteDisabled, ByNameOnly: !status.HasStates(), Usage: e.Traffic.Usage(status.ID, window, steps),
	}
	if status.Time != nil {
		o.Grain = status.Time.Grain.String()
	}
	o.Division = status.Division
	for _, bucket := range status.Buckets {
		o.Rows += bucket.Rows()
		o.SourceRows += bucket.SourceRows
	}
	return o
}

func (e *endpoint) showViews(w http.ResponseWriter, r *http.Request) {
	views, err := e.Rights.Of(access.Caller(r.Header)).Views(r.Context())
	if err != nil {
		writeFailure(w, err)
		return
	}
	overviews := make([]overview, len(views))
	for i, view := range views {
		overviews[i] = e.overviewOf(e.Monitor.Status(view), r)
	}
	broker.WriteJSON(w, http.StatusOK, struct {
		Views   []overview `json:"views"`
		Warning string     `json:"warning,omitempty"`
	}{overviews, e.Refresher.Storage.Auditor.Standing(r.Context()).Warning()})
}

func (e *endpoint) showView(w http.ResponseWriter, r *http.Request) {
	view := e.viewInPath(w, r)
	if view == nil {
		return
	}
	status := e.Monitor.Status(view)
	broker.WriteJSON(w, http.StatusOK, struct {
		overview
		Statement string          `json:"statement"`
		Schedule  string          `json:"schedule"`
		Storage   pinot.TableName `json:"storage"`
		Runtime   runtime         `json:"runtime"`
	}{e.overviewOf(status, r), define.Statement(view.View), view.Refresh.String(), view.Storage.Table, e.runtimeOf(status)})
}

// maxShown bounds a page of shapes, and the checks of rights that it takes.
const maxShown = 300

func (e *endpoint) showQueries(w http.ResponseWriter, r *http.Request) {
	shapes := e.Traffic.Shapes()
	shapes, err := traffic.Visible(shapes[:min(len(shapes), maxShown)], e.Rights.Of(access.Caller(r.Header)).TableFilter(r.Context()))
	if err != nil {
		writeFailure(w, err)
		return
	}
	broker.WriteJSON(w, http.StatusOK, struct {
		Shapes    []traffic.Shape `json:"shapes"`
		Uncounted int64           `json:"uncounted"`
		Reasons   []reason.Entry  `json:"reasons"`
	}{shapes, e.Traffic.Uncounted(), reason.All})
}

func (e *endpoint) showAdvice(w http.ResponseWriter, r *http.Request) {
	advice, err := e.Advisor.Advise(r.Context(), access.Caller(r.Header))
	if err != nil {
		writeFailure(w, err)
		return
	}
	broker.WriteJSON(w, http.StatusOK, advice)
}
