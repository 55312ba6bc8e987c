package web

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/go-chi/chi/v5"

	"decant/broker"
	"decant/catalog"
	"decant/freshness"
	"decant/internal/access"
	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/report"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// identity is what the list and the detail both say of a view.
type identity struct {
	Name               pinot.TableName   `json:"materializedViewTableName"`
	BaseTables         []pinot.TableName `json:"baseTables"`
	StalenessThreshold int64             `json:"stalenessThresholdMs"`
	Total              int               `json:"totalPartitions"`
}

func (e *endpoint) identify(status *freshness.Status) identity {
	return identity{
		Name: status.Name.With(pinot.Offline), BaseTables: e.Catalog.Snapshot().BaseTables(status.Entry),
		StalenessThreshold: status.Policy.StalenessThreshold.Milliseconds(), Total: len(status.Compared),
	}
}

// summary is a view's report, with the fields that Pinot gives its own views.
type summary struct {
	identity
	*report.View
	Watermark   timerange.Instant  `json:"watermarkMs"`
	LastRefresh *timerange.Instant `json:"lastRefreshTime"`
	Paused      bool               `json:"paused"`
	Problem     string             `json:"problem,omitempty"`
}

func (e *endpoint) summarize(view *report.View) summary {
	status := view.Status
	s := summary{identity: e.identify(status), View: view, Watermark: status.Watermark(), Paused: status.Policy.Paused, Problem: view.Problem()}
	last := status.LastBuilt()
	if last != 0 {
		s.LastRefresh = &last
	}
	return s
}

func (e *endpoint) listViews(w http.ResponseWriter, r *http.Request) {
	views, err := e.Rights.Of(access.Caller(r.Header)).Views(r.Context())
	if err != nil {
		writeFailure(w, err)
		return
	}
	summaries := make([]summary, len(views))
	for i, view := range e.Reports.Views(r.Context(), views) {
		summaries[i] = e.summarize(view)
	}
	broker.WriteJSON(w, http.StatusOK, map[string][]summary{"materializedViews": summaries})
}

// nameInPath reads the route's {name}, in the database that the header gives.
func nameInPath(r *http.Request) (pinot.TableName, error) {
	text, err := url.PathUnescape(chi.URLParam(r, "name"))
	if err != nil {
		return "", err
	}
	return pinot.ResolveName(sql.TableName{Name: sql.Quote(text)}, r.Header.Get(pinot.DatabaseHeader))
}

// viewInPath finds the view that a route names, or replies why not.
func (e *endpoint) viewInPath(w http.ResponseWriter, r *http.Request) *catalog.Entry {
	name, err := nameInPath(r)
	_, half := name.SplitType()
	if err != nil || half != pinot.Offline {
		broker.WriteError(w, http.StatusNotFound, "no such materialized view; on this route its name ends in _OFFLINE")
		return nil
	}
	view, err := e.Rights.Of(access.Caller(r.Header)).Find(r.Context(), name)
	if err != nil {
		writeFailure(w, err)
		return nil
	}
	return view
}

type definition struct {
	identity
	Valid          int               `json:"validPartitions"`
	Stale          int               `json:"stalePartitions"`
	SQL            string            `json:"definedSQL"`
	PartitionExprs map[string]string `json:"partitionExprMaps"`
	Split          *splitSpec        `json:"splitSpec,omitempty"`
	Storage        pinot.TableName   `json:"storageTableName"`
}

type splitSpec struct {
	SourceColumn string         `json:"sourceTimeColumn"`
	SourceFormat string         `json:"sourceTimeFormat"`
	ViewColumn   string         `json:"materializedViewTimeColumn"`
	BucketMillis timerange.Span `json:"bucketMs"` // zero for months
}

func (e *endpoint) definitionOf(view *report.View) definition {
	status := view.Status
	d := definition{
		identity: e.identify(status), Valid: view.Valid, Stale: view.Stale,
		SQL: status.Query, PartitionExprs: map[string]string{}, Storage: status.Storage.Table,
	}
	if status.Time == nil {
		return d
	}
	d.Split = &splitSpec{SourceColumn: status.Time.Column.Name, SourceFormat: status.Time.Column.Format(), BucketMillis: status.Bucket.Width}
	for _, column := range status.Columns {
		if status.Time.Key >= 0 && rel.IndexOf(status.KeyExprs(), column.Expr.Expr) == status.Time.Key {
			d.Split.ViewColumn = column.Name
			d.PartitionExprs[column.Expr.String()] = column.Name
		}
	}
	return d
}

type runtime struct {
	Absent     bool               `json:"absent,omitempty"`
	Watermark  *timerange.Instant `json:"watermarkMs,omitempty"`
	Partitions []partition        `json:"partitions,omitempty"`
	Missing    []span             `json:"missing,omitempty"`
	Progress   *report.Progress   `json:"progress,omitempty"`
	Errors     []string           `json:"errors,omitempty"`
	Builds     []report.Build     `json:"builds"`
}

// span is the range of a bucket. It is zero for a view that is not divided by time.
type span struct {
	Start timerange.Instant `json:"bucketStartMs"`
	End   timerange.Instant `json:"bucketEndMs"`
}

func spanOf(status *freshness.Status, r timerange.Range) span {
	if status.Time == nil {
		return span{}
	}
	return span{r.Start, r.End}
}

type partition struct {
	span
	State       freshness.State   `json:"state"`
	Cause       freshness.Cause   `json:"staleBecause,omitempty"`
	Segments    int               `json:"segmentCount"`
	Added       int               `json:"addedSegmentCount"`
	CRC         int64             `json:"crc"`
	Rows        int64             `json:"rows"`
	SourceRows  int64             `json:"sourceRows"`
	LastRefresh timerange.Instant `json:"lastRefreshTime"`
}

func (e *endpoint) describeView(w http.ResponseWriter, r *http.Request) {
	view := e.viewInPath(w, r)
	if view == nil {
		return
	}
	reported := e.Reports.View(r.Context(), view)
	broker.WriteJSON(w, http.StatusOK, struct {
		Definition definition   `json:"definition"`
		Runtime    runtime      `json:"runtime"`
		Report     *report.View `json:"report"`
	}{e.definitionOf(reported), runtimeOf(reported), reported})
}

func runtimeOf(view *report.View) runtime {
	status := view.Status
	state := runtime{Absent: len(status.Compared) == 0, Progress: view.Progress, Errors: view.Errors, Builds: view.Builds}
	if !state.Absent {
		state.Watermark = new(status.Watermark())
	}
	for _, bucket := range status.Compared {
		state.Partitions = append(state.Partitions, partition{
			span: spanOf(status, bucket.Range), State: bucket.State(), Cause: bucket.Cause,
			Segments: len(bucket.Fingerprint.Segments), Added: len(bucket.Added), CRC: bucket.Fingerprint.Segments.Checksum(),
			Rows: bucket.Rows(), SourceRows: bucket.SourceRows, LastRefresh: bucket.Built,
		})
	}
	for _, r := range slices.Backward(view.Unbuilt) {
		state.Missing = append(state.Missing, spanOf(status, r))
	}
	return state
}
