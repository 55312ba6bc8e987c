package autoviews

import (
	"context"

	"decant/catalog"
	"decant/internal/autoviews/policy"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/refusal"
	"decant/internal/timerange"
)

// survey is the policy's world, with what it was read from.
type survey struct {
	policy.World
	snapshot *catalog.Snapshot
	shared   *shared
}

func (m *Manager) survey(ctx context.Context, shared *shared) (*survey, error) {
	if err := m.Catalog.Sync(ctx); err != nil {
		return nil, err
	}
	s := &survey{World: policy.World{Now: m.now(), Budget: m.Budget, Workload: &shared.Workload}, snapshot: m.Catalog.Snapshot(), shared: shared}
	readings := map[catalog.ID]reading{}
	for _, entry := range s.snapshot.InOrder() {
		if !entry.Automatic() {
			s.Others = append(s.Others, entry.Name)
			continue
		}
		read := m.readView(ctx, entry)
		readings[entry.ID] = read
		s.Views = append(s.Views, policy.View{
			Name: entry.Name, Table: entry.Base, Bytes: read.bytes,
			Built: entry.LastPass != 0, Progress: max(entry.Created, entry.LastBuilt()), OnTrial: entry.Policy.OnTrial,
			Claim: claimOn(entry, s.snapshot), Fault: m.faultOf(entry, read.exposed || shared.exposes(entry.Base, s.Now)),
		})
	}
	m.readings = readings
	return s, nil
}

// claimOn says how a user has come to rely on a view that is still automatic, or gives nothing. Most changes to the view
// itself end that at once, in the catalog. The claim names no other view, whose tables the reader may not see.
func claimOn(view *catalog.Entry, snapshot *catalog.Snapshot) string {
	switch {
	case len(snapshot.Readers(view)) > 0:
		return "another view reads it"
	case snapshot.Replacement(view.ID) != nil:
		return "a user is replacing it"
	case !namedFor(view.Name, view.Query):
		return "a user has renamed it"
	}
	return ""
}

// whyExposed names nobody, unlike the refusal of a CREATE.
const whyExposed = "Pinot would show a view's storage to someone who may not read all of the table"

func (m *Manager) faultOf(view *catalog.Entry, exposed bool) string {
	problem := m.Monitor.Status(view).Problem
	switch {
	case exposed:
		return whyExposed
	case view.Quarantined != 0:
		return "verification found that it gave a wrong answer"
	case problem != nil && reason.Of(problem, reason.QueryFailed).Code == reason.BaseChanged:
		return "its table is gone, or a column that it reads has changed"
	}
	return ""
}

// reading is what Pinot said of a view at some time.
type reading struct {
	at      timerange.Instant
	built   timerange.Instant // the view's latest build then
	bytes   policy.Bytes
	exposed bool
}

// readView asks Pinot again after a build, or after a minute. What Pinot does not tell stays unknown.
func (m *Manager) readView(ctx context.Context, view *catalog.Entry) reading {
	last, next := m.readings[view.ID], reading{at: m.now(), built: max(view.LastPass, view.LastBuilt())}
	if next.built == last.built && timerange.Span(next.at-last.at) < timerange.Minute {
		return last
	}
	bytes, _ := m.Client.DiskBytes(ctx, view.Storage.Table)
	next.bytes = policy.Bytes(bytes)
	next.exposed = refusal.KindOf(m.Rights.CheckExposure(ctx, []pinot.TableName{view.Base})) == refusal.Invalid
	return next
}
