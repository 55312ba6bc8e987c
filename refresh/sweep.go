package refresh

import (
	"context"
	"errors"
	"maps"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
)

// tableSweeper deletes this catalog's storage tables and schemas that no view has:
// those of replaced views, and those that an interrupted DROP left.
type tableSweeper struct {
	*Refresher
	foreign map[pinot.TableName]bool
	unowned map[pinot.TableName]catalog.ID // at the last sweep
}

func (r *Refresher) sweepTables(ctx context.Context) {
	s := &tableSweeper{Refresher: r, foreign: map[pinot.TableName]bool{}}
	for pause := time.Second; sleep(ctx, pause) == nil; pause = max(r.Grace, time.Second) {
		if err := s.sweep(ctx); err != nil && ctx.Err() == nil {
			r.Log.Debug("cannot sweep storage tables", "error", err)
		}
	}
}

// sweep spares a table the first time, so that the queries that read it can finish.
func (s *tableSweeper) sweep(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	unowned, err := s.findUnowned(ctx)
	if err != nil {
		return err
	}
	for table, view := range unowned {
		if _, again := s.unowned[table]; again {
			err = errors.Join(err, s.remove(ctx, table, view))
		}
	}
	s.unowned = unowned
	return err
}

func (s *tableSweeper) remove(ctx context.Context, table pinot.TableName, view catalog.ID) error {
	if err := s.Client.DeleteTable(ctx, table); err != nil || view == "" {
		return err
	}
	return s.Catalog.ForgetStorage(ctx, view)
}

// findUnowned gives each table with the view that it was noted for, if any. A view is
// in the catalog before its note or its table exists, so the views are read last.
func (s *tableSweeper) findUnowned(ctx context.Context) (map[pinot.TableName]catalog.ID, error) {
	tables, err := s.Client.AllTables(ctx)
	if err != nil {
		return nil, err
	}
	found, err := s.Catalog.NotedStorage(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.Catalog.Tidy(ctx); err != nil {
		return nil, err
	}
	owned := map[pinot.TableName]bool{}
	for _, view := range s.Catalog.Snapshot().Views {
		owned[view.Storage.Table] = true
	}
	for _, table := range tables {
		if found[table] == "" && !owned[table] && s.bearsOurID(ctx, table) {
			found[table] = ""
		}
	}
	maps.DeleteFunc(found, func(table pinot.TableName, _ catalog.ID) bool { return owned[table] })
	return found, nil
}

func (s *tableSweeper) bearsOurID(ctx context.Context, table pinot.TableName) bool {
	if !catalog.NamesStorage(string(table)) || s.foreign[table] {
		return false
	}
	configs, err := s.Client.Configs(ctx, table)
	if err != nil {
		return false // it is gone, or the next sweep will tell
	}
	owner := catalog.ID(configs[0].Metadata.Custom[catalog.OwnerSetting])
	if owner != s.Catalog.ID() {
		s.foreign[table] = true
		s.Log.Info("a storage table belongs to another catalog and is left alone", "table", table, "catalog", owner)
	}
	return !s.foreign[table]
}
