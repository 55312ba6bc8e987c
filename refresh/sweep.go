package refresh

import (
	"context"
	"errors"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
)

// sweepTables deletes the tables that the catalog records as dropped, and audits the
// rest, until ctx ends.
func (r *Refresher) sweepTables(ctx context.Context) {
	s := &tableSweeper{Refresher: r}
	for {
		pause := max(r.Grace, time.Second)
		err := s.round(ctx)
		if err != nil && ctx.Err() == nil {
			r.Log.Debug("cannot sweep storage tables", "error", err)
		}
		if !r.auditor.succeeded.Load() {
			pause = time.Second
		}
		if sleep(ctx, pause) != nil {
			return
		}
	}
}

type tableSweeper struct {
	*Refresher
	dropped sightings
}

func (s *tableSweeper) round(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	tidyErr := s.Catalog.Tidy(ctx) // first, since it migrates the records that the audit reads
	_, auditErr := s.audit(ctx, false)
	return errors.Join(tidyErr, auditErr, s.deleteDropped(ctx))
}

// deleteDropped spares a table for the grace period, so that the queries that read it can finish.
func (s *tableSweeper) deleteDropped(ctx context.Context) error {
	dropped, err := s.Catalog.Dropped(ctx)
	if err != nil {
		return err
	}
	var views []string
	for view := range dropped {
		views = append(views, string(view))
	}
	now := s.Now()
	s.dropped = s.dropped.renewed(views, now)
	for _, due := range s.dropped.until(now.Add(-max(s.Grace, time.Second))) {
		view := catalog.ID(due)
		failure := s.deleteTable(ctx, dropped[view])
		if failure == nil {
			failure = s.Catalog.RecordDeleted(ctx, view)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// deleteTable deletes the table of a dropped view. A crash may have left only its
// schema, which goes too.
func (r *Refresher) deleteTable(ctx context.Context, table pinot.TableName) error {
	_, err := r.Client.Configs(ctx, table)
	existed := !errors.Is(err, pinot.ErrNoTable)
	if err := r.Client.DeleteTable(ctx, table); err != nil {
		return err
	}
	if existed {
		r.Log.Info("deleted the table of a view that was dropped or replaced", "table", table)
	}
	return nil
}
