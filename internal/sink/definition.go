package sink

import (
	"decant/catalog"
	"decant/internal/refusal"
	"decant/internal/sql"
)

// Defines reports whether a statement would make a sink that writes where and what an existing one does.
// It does not compare their views.
func (m *Manager) Defines(s *sql.CreateSink, existing catalog.Sink) bool {
	wanted, err := m.define(s)
	wanted.Name = existing.Name
	return err == nil && Statement(wanted, "") == Statement(existing, "")
}

// CheckTarget fails if a statement's target is not well formed, or not allowed.
func (m *Manager) CheckTarget(s *sql.CreateSink) error {
	if _, err := m.define(s); err != nil {
		return refusal.Invalid.Errorf("%v", err)
	}
	return nil
}
