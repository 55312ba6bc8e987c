package autoviews

import (
	"context"
	"maps"
	"time"

	"decant/internal/autoviews/policy"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// share adds to the workload the queries and builds since the last time. If that fails, they go uncounted.
func (m *Manager) share(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	spent := map[pinot.TableName]time.Duration{}
	for _, view := range m.Catalog.Snapshot().Views {
		if view.Automatic() {
			spent[view.Name] = m.Refresher.Activity(view.ID).Spent
		}
	}
	gained := m.meter.Read(m.Traffic.Shapes(), spent)
	now := m.now()
	if m.Budget == 0 && !m.othersDecide(ctx) {
		return nil
	}
	return m.books.updateShared(ctx, now, func(s *shared) (save bool) {
		s.Workload.Add(gained)
		return m.noteExposure(s, now) || len(gained.Shapes)+len(gained.Builds) > 0
	})
}

// othersDecide reports whether another instance is known to make automatic views.
func (m *Manager) othersDecide(ctx context.Context) bool {
	ledger, _, err := read[policy.Ledger](ctx, m.books, ledgerKey)
	return err == nil && ledger.Active(m.now())
}

// exposureLasts is how long a table counts as exposed after any instance has last said so.
const exposureLasts = timerange.Hour

// noteExposure tells the other instances of the readers under a row filter that this one has met, and reports whether it had news.
func (m *Manager) noteExposure(s *shared, now timerange.Instant) (news bool) {
	maps.DeleteFunc(s.Exposed, func(table pinot.TableName, _ timerange.Instant) bool { return !s.exposes(table, now) })
	tables := map[pinot.TableName]bool{}
	for _, demand := range s.Workload.Shapes {
		tables[policy.BaseOf(demand.Shape.Tables[0])] = true
	}
	for table := range tables {
		if timerange.Span(now-s.Exposed[table]) > exposureLasts/2 && m.Rights.Access.FilteredCallerReadsStorage(table) {
			if s.Exposed == nil {
				s.Exposed = map[pinot.TableName]timerange.Instant{}
			}
			s.Exposed[table] = now
			news = true
		}
	}
	return news
}

func (s *shared) exposes(table pinot.TableName, now timerange.Instant) bool {
	return timerange.Span(now-s.Exposed[policy.BaseOf(table)]) < exposureLasts
}
