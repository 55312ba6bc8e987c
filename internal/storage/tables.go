package storage

import (
	"context"
	"errors"
	"time"

	"decant/catalog"
	"decant/internal/clock"
	"decant/internal/pinot"
)

// SweepTables deletes the tables that the catalog records as dropped, and audits the
// rest, until ctx ends.
func (s *Store) SweepTables(ctx context.Context) {
	dropped := sightings{}
	for {
		pause := max(s.grace, time.Second)
		err := s.sweepTablesOnce(ctx, dropped)
		if err != nil && ctx.Err() == nil {
			s.log.Debug("cannot sweep storage tables", "error", err)
		}
		if !s.Auditor.succeeded.Load() {
			pause = time.Second
		}
		if clock.Sleep(ctx, pause) != nil {
			return
		}
	}
}

func (s *Store) sweepTablesOnce(ctx context.Context, dropped sightings) error {
	ctx, cancel := context.WithTimeout(ctx, pinot.SettleTime)
	defer cancel()
	tidyErr := s.catalog.Tidy(ctx) // first, since it migrates the records that the audit reads
	_, auditErr := s.Auditor.audit(ctx, false)
	return errors.Join(tidyErr, auditErr, s.deleteDropped(ctx, dropped))
}

// deleteDropped spares a table for the grace period, so that the queries that read it can finish.
func (s *Store) deleteDropped(ctx context.Context, seen sightings) error {
	dropped, err := s.catalog.Dropped(ctx)
	if err != nil {
		return err
	}
	var views []string
	for view := range dropped {
		views = append(views, string(view))
	}
	now := s.now()
	seen.renew(views, now)
	for _, due := range seen.until(now.Add(-max(s.grace, time.Second))) {
		view := catalog.ID(due)
		failure := s.Delete(ctx, dropped[view])
		if failure == nil {
			failure = s.catalog.RecordDeleted(ctx, view)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// Delete deletes the table of a dropped view. A crash may have left only its
// schema, which goes too.
func (s *Store) Delete(ctx context.Context, table pinot.TableName) error {
	_, err := s.client.Configs(ctx, table)
	existed := !errors.Is(err, pinot.ErrNoTable)
	if err := s.client.DeleteTable(ctx, table); err != nil {
		return err
	}
	s.uploads.Delete(catalog.StoredView(table))
	if existed {
		s.log.Info("deleted the table of a view that was dropped or replaced", "table", table)
	}
	return nil
}
