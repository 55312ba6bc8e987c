package report

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/advisor/traffic"
	"decant/internal/pinot"
	"decant/internal/timerange"
	"decant/refresh"
	"decant/rewrite"
)

// View is how one view stands. Its JSON is part of the REST routes' replies.
type View struct {
	Status *freshness.Status `json:"-"`

	// State is that of the first of the Findings, or Healthy if there is none.
	State    State     `json:"state"`
	Findings []Finding `json:"findings"`
	// ByNameOnly says that no query on the view's tables can be rewritten to use it.
	ByNameOnly bool `json:"byNameOnly"`
	// Automatic says that Decant made the view, and may drop it.
	Automatic bool `json:"automatic"`

	Valid    int `json:"validPartitions"`
	Stale    int `json:"stalePartitions"`
	Retained int `json:"retainedPartitions"`
	// ReadStale counts those of the Stale that queries read all the same, as maxStaleness allows.
	ReadStale int `json:"readStalePartitions"`
	// Missing counts the Unbuilt: the buckets that the base table has rows for, and the view lacks.
	Missing int               `json:"missingPartitions"`
	Unbuilt []timerange.Range `json:"-"`

	// Lag is the age of the oldest change that the view's stored rows may lack.
	Lag timerange.Span `json:"lagMs"`
	// Unchecked is the time since its tables were last checked.
	Unchecked time.Duration `json:"-"`
	// Progress is set while this instance builds a known number of buckets.
	Progress *Progress `json:"progress,omitempty"`
	// Errors are those of the builds that have not succeeded since. FailedHere counts this instance's lasting ones.
	Errors     []string `json:"-"`
	FailedHere int      `json:"-"`

	Rows       int64 `json:"rows"`
	SourceRows int64 `json:"sourceRows"`
	// DiskBytes covers all replicas. It is nil while Pinot cannot say.
	DiskBytes   *int64 `json:"diskBytes"`
	MemoryBytes int64  `json:"memoryBytes"`
	// LastBuild is how long the latest pass took that built something, and Upkeep all of this instance's together.
	LastBuild timerange.Span `json:"lastBuildMs"`
	Upkeep    timerange.Span `json:"upkeepMs"`
	Builds    []Build        `json:"-"`

	// Use is all that this instance knows of.
	Use traffic.Tally `json:"use"`
}

// Progress counts the buckets of a pass.
type Progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

// Why is the detail of the view's state.
func (v *View) Why() string {
	if len(v.Findings) == 0 {
		return ""
	}
	return v.Findings[0].Detail
}

// Problem says what keeps the view from being used or built, if anything does.
func (v *View) Problem() string {
	if v.State.Faulty() {
		return v.Why()
	}
	if len(v.Errors) > 0 {
		return v.Errors[0]
	}
	return ""
}

// TimeSaved is nil until a hit has been timed against the broker.
func (v *View) TimeSaved() *timerange.Span {
	if v.Use.Timed == 0 {
		return nil
	}
	return new(spanOf(v.Use.TimeSaved))
}

func spanOf(d time.Duration) timerange.Span { return timerange.Span(d.Milliseconds()) }

func (r *Reporter) view(ctx context.Context, entry *catalog.Entry) *View {
	status, now := r.Monitor.Status(entry), r.Now()
	work, activity, backlog := r.Refresher.Progress(entry.ID), r.Refresher.Activity(entry.ID), r.Refresher.Backlog(status)
	_, checked := r.Monitor.OldestCheck(entry.View)
	if checked.IsZero() {
		checked = latest(r.started, entry.Created.Time())
	}
	v := &View{
		Status: status, ByNameOnly: r.byNameOnly(status), Automatic: status.Automatic(), Unchecked: now.Sub(checked),
		Valid: status.Count(freshness.Valid), Stale: status.Count(freshness.Stale), Retained: status.Count(freshness.Retained),
		Missing: len(backlog.Unbuilt), Unbuilt: backlog.Unbuilt, Lag: spanOf(max(backlog.Lag, r.inheritedLag(entry))),
		MemoryBytes: r.Memory.BytesOf(catalog.PartsOf(status.Buckets...)),
		Upkeep:      spanOf(activity.Spent), Builds: recentBuilds(status.Entry, activity.Recent), Use: r.Traffic.Total(entry.ID),
	}
	for _, bucket := range status.Buckets {
		v.Rows += bucket.Rows()
		v.SourceRows += bucket.SourceRows
	}
	if i := slices.IndexFunc(v.Builds, func(build Build) bool { return build.Buckets > 0 }); i >= 0 {
		v.LastBuild = v.Builds[i].Took
	}
	v.judge(circumstances{
		now: now, work: work, noRewrite: r.NoRewrite, shadow: r.Shadow, follows: r.Refresher.Follows(entry.View),
		running: activity.Running, elsewhere: !activity.Running && r.builtElsewhere(ctx, v), replaced: r.beingReplaced(entry),
	})
	return v
}

func (r *Reporter) byNameOnly(status *freshness.Status) bool {
	if status.HasStates() {
		return false
	}
	base := r.Monitor.Table(status.Base)
	if base == nil {
		return true
	}
	_, err := rewrite.Summarize(status, base)
	return err != nil
}

// inheritedLag is the longest lag of the views that a view is built from.
func (r *Reporter) inheritedLag(view *catalog.Entry) (lag time.Duration) {
	for _, input := range r.Catalog.Snapshot().Upstream(view.View) {
		if !input.Plain {
			lag = max(lag, r.Refresher.Backlog(r.Monitor.Status(input)).Lag)
		}
	}
	return lag
}

// builtElsewhere reports whether another instance is at work on what a view lacks.
func (r *Reporter) builtElsewhere(ctx context.Context, v *View) bool {
	lacks := v.Stale > 0 || v.Missing > 0 || v.Status.AwaitsEdition() && v.Lag > spanOf(refresh.RoutineTime)
	if !r.Shared() || !lacks || v.Status.Problem != nil {
		return false
	}
	leased, err := r.Catalog.Leased(ctx, v.Status.ID)
	return err == nil && leased
}

// beingReplaced gives the view that CREATE OR REPLACE is building to take a view's name, or nil.
func (r *Reporter) beingReplaced(view *catalog.Entry) *replacement {
	snapshot := r.Catalog.Snapshot()
	next := snapshot.Replacement(view.ID)
	if next == nil {
		return nil
	}
	failure := cmp.Or(next.Broken(), firstLasting(r.Refresher.Progress(next.ID)), next.GapError())
	return &replacement{failure: tellable(failure, snapshot.BaseTables(next), snapshot.BaseTables(view))}
}

var errWithheld = errors.New("it reads other tables, so only Decant's log gives the cause")

// tellable withholds a failure that may quote some tables from those whose rights were checked only on others.
func tellable(failure error, quoted, checked []pinot.TableName) error {
	if failure != nil && slices.ContainsFunc(quoted, func(table pinot.TableName) bool { return !slices.Contains(checked, table) }) {
		return errWithheld
	}
	return failure
}

func firstLasting(work refresh.Progress) error {
	for _, failure := range work.Failures {
		if !failure.Passing() {
			return failure
		}
	}
	return nil
}
