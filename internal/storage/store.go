// Package storage keeps views' rows in Pinot. Each view has a storage table, whose segments
// hold its parts. The package creates those tables, writes parts, deletes what the catalog no
// longer names, and audits the tables against the catalog.
package storage

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"decant/catalog"
	"decant/internal/clock"
	"decant/internal/pinot"
)

// Config is what a Store needs.
type Config struct {
	Client  *pinot.Client
	Catalog *catalog.Catalog
	Cluster func(context.Context) (pinot.Cluster, error)
	// Grace is how long a replaced part stays, for the queries that still name it.
	Grace time.Duration
	Now   func() time.Time
	Log   *slog.Logger
}

// Store is the storage tables of one catalog. It is safe for concurrent use.
type Store struct {
	Auditor *Auditor

	client  *pinot.Client
	catalog *catalog.Catalog
	cluster func(context.Context) (pinot.Cluster, error)
	grace   time.Duration
	now     func() time.Time
	log     *slog.Logger
	uploads sync.Map // from a view's id to its uploadLock
}

// New makes a Store. Its first audit is made by SweepTables.
func New(config Config) *Store {
	return &Store{
		Auditor: newAuditor(config.Client, config.Catalog, config.Log),
		client:  config.Client, catalog: config.Catalog, cluster: config.Cluster, grace: config.Grace, now: config.Now, log: config.Log,
	}
}

// uploadLock is held for each upload to a view's table, and alone while the table is created.
func (s *Store) uploadLock(view catalog.ID) *sync.RWMutex {
	lock, _ := s.uploads.LoadOrStore(view, new(sync.RWMutex))
	return lock.(*sync.RWMutex)
}

// Create makes a view's storage table, unless it exists.
func (s *Store) Create(ctx context.Context, view *catalog.View) error {
	uploads := s.uploadLock(view.ID)
	uploads.Lock()
	defer uploads.Unlock()
	configs, err := s.client.Configs(ctx, view.Storage.Table)
	if err == nil && catalog.ReadLabel(configs[0].Metadata.Custom).TakenFrom(s.catalog.ID()) {
		_, err = s.Auditor.Audit(ctx) // which finds the catalog behind
	}
	if errors.Is(err, pinot.ErrNoTable) {
		config := view.Storage.Config
		config.Metadata.Custom = s.catalog.Label(view).Settings()
		err = s.client.CreateTable(ctx, view.Storage.Schema, config)
		s.disownIfDropped(ctx, view)
	}
	if pinot.HasStatus(err, http.StatusConflict) { // which is as well if another instance was quicker
		_, err = s.client.Configs(ctx, view.Storage.Table)
		if errors.Is(err, pinot.ErrNoTable) {
			err = pinot.Unsettled("Pinot is still deleting table %s", view.Storage.Table)
		}
	}
	if err != nil {
		return fmt.Errorf("create the view's table: %w", err)
	}
	return nil
}

// disownIfDropped follows an attempt to create a table, during which another instance
// may have dropped the view and finished with it.
func (s *Store) disownIfDropped(ctx context.Context, view *catalog.View) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if s.catalog.Sync(ctx) == nil && s.catalog.Snapshot().View(view.ID) == nil {
		_ = s.catalog.RecordDropped(ctx, view.ID, view.Storage.Table) // or else an audit does
	}
}

// Seed gives an empty storage table a segment, without which the single-stage engine
// cannot type a query on it. No bucket names the segment, so it is swept like an orphan.
func (s *Store) Seed(ctx context.Context, view *catalog.View) error {
	if s.hasSegment(ctx, view) {
		return nil
	}
	marker := strings.NewReader(`{"` + catalog.MarkerColumn + `":1}`)
	_, err := s.ingest(ctx, view, "seed_"+string(catalog.NewID()), marker, false)
	for err == nil && !s.hasSegment(ctx, view) {
		err = clock.Sleep(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return fmt.Errorf("prepare the table of view %s: %w", view.Name, err)
	}
	return nil
}

func (s *Store) hasSegment(ctx context.Context, view *catalog.View) bool {
	result, err := s.client.Query(ctx, pinot.EmptyQuery(view.Storage.Table))
	return err == nil && result.ServersQueried > 0
}
