package pipeline

import (
	"slices"
	"sync"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/rewrite"
)

// Summaries keeps the summary of each view that stores rows and that a query has tried, until the
// view or one of its tables changes. It is safe for concurrent use.
type Summaries struct {
	catalog *catalog.Catalog
	monitor *freshness.Monitor

	mu    sync.Mutex
	known map[catalog.ID]summarized
}

// summarized is what came of one status of a view.
type summarized struct {
	status   *freshness.Status
	settings *pinot.Settings
	summary  *rewrite.Summary
	err      error
}

// NewSummaries makes an empty Summaries.
func NewSummaries(views *catalog.Catalog, monitor *freshness.Monitor) *Summaries {
	return &Summaries{catalog: views, monitor: monitor, known: map[catalog.ID]summarized{}}
}

// Of gives a view's summary as of now, or the reason why it has none. It does no I/O.
func (s *Summaries) Of(view *catalog.Entry) (*rewrite.Summary, error) {
	// The time is read first, so that the status is at least as new as that.
	_, checked := s.monitor.OldestCheck(view.View)
	base := s.monitor.Table(view.Base)
	if base == nil || base.View(view.ID) == nil {
		return nil, reason.FreshnessUnknown.Errorf("view %s has not been checked yet", view.Name)
	}
	status := base.View(view.ID)

	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.known[view.ID]
	if known.status != status || known.settings != base.Settings {
		s.forgetDropped()
		known = summarized{status: status, settings: base.Settings}
		known.summary, known.err = rewrite.Summarize(status, base)
		s.known[view.ID] = known
	}
	if known.err != nil {
		return nil, known.err
	}
	summary := *known.summary
	summary.Checked = checked
	return &summary, nil
}

// forgetDropped needs the lock.
func (s *Summaries) forgetDropped() {
	snapshot := s.catalog.Snapshot()
	for id := range s.known {
		if snapshot.View(id) == nil {
			delete(s.known, id)
		}
	}
}

// Loadable lists the catalog's views, and the summaries that memory can answer for. Each of those has the
// buckets that it describes and that its view still has.
func (s *Summaries) Loadable() []*catalog.Entry {
	snapshot := s.catalog.Snapshot()
	views := slices.Clip(snapshot.Views)
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, known := range s.known {
		view := snapshot.View(id)
		if view == nil || known.summary == nil || known.summary.Pads() {
			continue
		}
		described := *known.summary.Entry.View
		described.Policy = view.Policy
		valid := map[catalog.ID]bool{}
		for _, bucket := range known.summary.Entry.Buckets {
			valid[bucket.ID] = true
		}
		buckets := slices.DeleteFunc(slices.Clone(view.Buckets), func(bucket *catalog.Bucket) bool { return !valid[bucket.ID] })
		views = append(views, &catalog.Entry{View: &described, Buckets: buckets})
	}
	return views
}
