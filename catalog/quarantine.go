package catalog

import (
	"context"
	"errors"
	"fmt"
)

// quarantined finds a quarantined view among a view and those that it reads, or gives nil.
func (s *Snapshot) quarantined(view *Entry) *Entry {
	for _, read := range append(s.Upstream(view.View), view) {
		if read.Quarantined != 0 {
			return read
		}
	}
	return nil
}

// CheckQuarantine fails if a view is quarantined, or one that it reads.
func (s *Snapshot) CheckQuarantine(view *Entry) error {
	wrong := s.quarantined(view)
	if wrong != nil {
		return fmt.Errorf("view %[1]s is quarantined: verification found it wrong, or a view that it was built from; "+
			"REFRESH MATERIALIZED VIEW %[1]s rebuilds it", wrong.Name)
	}
	return nil
}

// LiftQuarantine releases a view that has been rebuilt, unless it was quarantined again meanwhile.
func (c *Catalog) LiftQuarantine(ctx context.Context, rebuilt *Entry) error {
	if err := c.passOnQuarantine(ctx, rebuilt.ID); err != nil {
		return err
	}
	return c.Alter(ctx, rebuilt.ID, func(view *View) error {
		if view.Quarantined == rebuilt.Quarantined {
			view.Quarantined = 0
		}
		return nil
	})
}

// passOnQuarantine comes before a view is released or replaced. The views that are
// stacked on it hold the wrong rows until they are rebuilt too.
func (c *Catalog) passOnQuarantine(ctx context.Context, id ID) error {
	if err := c.Sync(ctx); err != nil {
		return err
	}
	s := c.Snapshot()
	if s.View(id) == nil {
		return nil
	}
	wrong := s.quarantined(s.View(id))
	if wrong == nil {
		return nil
	}
	for _, reader := range s.Readers(s.View(id)) {
		if reader.Plain {
			continue
		}
		err := c.Alter(ctx, reader.ID, func(view *View) error {
			view.Quarantined = max(wrong.Quarantined, view.Quarantined+1) // a new time, which a rebuild under way does not lift
			return nil
		})
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return nil
}
