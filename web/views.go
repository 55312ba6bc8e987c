package web

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-chi/chi/v5"

	"decant/broker"
	"decant/catalog"
	"decant/freshness"
	"decant/internal/access"
	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// identity is what the list and the detail both say of a view.
type identity struct {
	Name               pinot.TableName   `json:"materializedViewTableName"`
	BaseTables         []pinot.TableName `json:"baseTables"`
	StalenessThreshold int64             `json:"stalenessThresholdMs"`
	Valid              int               `json:"validPartitions"`
	Stale              int               `json:"stalePartitions"`
	Total              int               `json:"totalPartitions"`
}

func (e *endpoint) identify(status *freshness.Status) identity {
	return identity{
		Name: status.Name.With(pinot.Offline), BaseTables: e.Catalog.Snapshot().BaseTables(status.Entry),
		StalenessThreshold: status.Policy.StalenessThreshold.Milliseconds(),
		Valid:              status.Count(freshness.Valid), Stale: status.Count(freshness.Stale), Total: len(status.Compared),
	}
}

type summary struct {
	identity
	Watermark   timerange.Instant  `json:"watermarkMs"`
	LastRefresh *timerange.Instant `json:"lastRefreshTime"`
	Paused      bool               `json:"paused"`
	Problem     string             `json:"problem,omitempty"`
	Progress    *progress          `json:"progress,omitempty"`
}

type progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

func (e *endpoint) summarize(status *freshness.Status) summary {
	s := summary{identity: e.identify(status), Watermark: status.Watermark(), Paused: status.Policy.Paused}
	last := status.LastBuilt()
	if last != 0 {
		s.LastRefresh = &last
	}
	work := e.Refresher.Progress(status.ID)
	if work.Total > 0 {
		s.Progress = &progress{work.Done, work.Total}
	}
	problem := problemOf(status)
	if problem != nil {
		s.Problem = problem.Error()
	} else if len(work.Failures) > 0 {
		s.Problem = work.Failures[0].Error()
	}
	return s
}

// problemOf says why a view cannot be used, whatever the state of its buckets.
func problemOf(status *freshness.Status) error {
	if status.Quarantined != 0 {
		return fmt.Errorf("verification found a wrong answer at %v, from this view or one that it was built from, so it is not used; report it with Decant's log, and refresh the view",
			status.Quarantined.Time().Format(time.RFC3339))
	}
	return cmp.Or(status.Problem, status.Broken())
}

func (e *endpoint) listViews(w http.ResponseWriter, r *http.Request) {
	views, err := e.Rights.Of(access.Caller(r.Header)).Views(r.Context())
	if err != nil {
		writeFailure(w, err)
		return
	}
	summaries := make([]summary, len(views))
	for i, view := range views {
		summaries[i] = e.summarize(e.Monitor.Status(view))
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

func (e *endpoint) definitionOf(status *freshness.Status) definition {
	d := definition{identity: e.identify(status), SQL: status.Query, PartitionExprs: map[string]string{}, Storage: status.Storage.Table}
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
	Progress   *progress          `json:"progress,omitempty"`
	Errors     []string           `json:"errors,omitempty"`
}

type partition struct {
	Start       timerange.Instant `json:"bucketStartMs"`
	End         timerange.Instant `json:"bucketEndMs"`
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
	status := e.Monitor.Status(view)
	broker.WriteJSON(w, http.StatusOK, struct {
		Definition definition `json:"definition"`
		Runtime    runtime    `json:"runtime"`
	}{e.definitionOf(status), e.runtimeOf(status)})
}

func (e *endpoint) runtimeOf(status *freshness.Status) runtime {
	brief := e.summarize(status)
	state := runtime{Absent: len(status.Compared) == 0, Progress: brief.Progress}
	if !state.Absent {
		state.Watermark = &brief.Watermark
	}
	for _, failure := range e.Refresher.Progress(status.ID).Failures {
		state.Errors = append(state.Errors, failure.Error())
	}
	for _, bucket := range status.Compared {
		p := partition{
			State: bucket.State(), Cause: bucket.Cause, Segments: len(bucket.Fingerprint.Segments), Added: len(bucket.Added),
			CRC: bucket.Fingerprint.Segments.Checksum(), Rows: bucket.Rows(), SourceRows: bucket.SourceRows, LastRefresh: bucket.Built,
		}
		if status.Time != nil {
			p.Start = bucket.Range.Start
			p.End = bucket.Range.End
		}
		state.Partitions = append(state.Partitions, p)
	}
	return state
}
