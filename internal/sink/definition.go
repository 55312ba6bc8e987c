package sink

import (
	"decant/catalog"
	"decant/internal/refusal"
	"decant/internal/sql"
)

// Draft gives the sink that a statement would make. It fails if the target is not well formed, or not allowed.
func (m *Manager) Draft(s *sql.CreateSink) (catalog.Sink, error) {
	draft, err := m.define(s)
	if err != nil {
		return draft, refusal.Invalid.Errorf("%v", err)
	}
	return draft, nil
}

// Defines reports whether a statement would make a sink that writes where and what an existing one does.
// It does not compare their views.
func (m *Manager) Defines(s *sql.CreateSink, existing catalog.Sink) bool {
	draft, err := m.Draft(s)
	draft.Name = existing.Name
	return err == nil && Statement(draft, "") == Statement(existing, "")
}
