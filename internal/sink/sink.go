// Package sink keeps Kafka topics, folders of Parquet files and Iceberg tables equal to views and tables.
//
// A sink has no checkpoint to lose or to outrun. What it has written is read back
// from the target itself, and each round compares that with its source, bucket by
// bucket:
//
//  1. The target gives a mark for each bucket that it holds.
//  2. The source gives each bucket a stamp, which changes whenever its rows may have.
//  3. A bucket whose stamp or mark is not what it was at its last write is written.
//  4. A bucket that only the target has is removed.
//
// A folder and an Iceberg table are spared steps 3 and 4 for the buckets that Pinot's retention has
// cut into. An Iceberg table takes all of a round's changes in one commit.
//
// So a crash, a write whose outcome is unknown, a late write by an instance that has
// lost the lease, and a deleted topic or file all heal in the same way.
package sink

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"decant/catalog"
	"decant/internal/access/rights"
	"decant/internal/clock"
	"decant/internal/pinot"
	"decant/refresh"
)

// Config is what a Manager needs.
type Config struct {
	Client    *pinot.Client
	Catalog   *catalog.Catalog
	Refresher *refresh.Refresher
	Rights    *rights.Guard
	Targets   *Targets
	// Interval is the pause between a sink's rounds.
	Interval time.Duration
	// LeasePatience is zero where there can be no other instance.
	LeasePatience time.Duration
	Now           func() time.Time
	Log           *slog.Logger
}

// Manager runs the sinks, and the statements about them.
type Manager struct {
	Config

	mu      sync.Mutex
	runners map[catalog.ID]*runner
}

// New makes a Manager, whose sinks write only while Keep runs.
func New(config Config) *Manager { return &Manager{Config: config, runners: map[catalog.ID]*runner{}} }

// Keep starts and stops a runner for each sink as sinks come and go, until ctx ends.
func (m *Manager) Keep(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for clock.Sleep(ctx, 200*time.Millisecond) == nil {
		m.mu.Lock()
		snapshot := m.Catalog.Snapshot()
		for sink := range snapshot.Sinks() {
			if m.runners[sink.ID] == nil {
				ctx, stop := context.WithCancel(ctx)
				r := newRunner(m, sink, stop)
				m.runners[sink.ID] = r
				running.Go(func() { r.run(ctx) })
			}
		}
		for id, r := range m.runners {
			if snapshot.ViewOf(id) == nil {
				r.stop()
			}
		}
		m.mu.Unlock()
	}
}

// runner gives nil unless a sink has been started and has not ended.
func (m *Manager) runner(id catalog.ID) *runner {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.runners[id]
}

func (m *Manager) forget(id catalog.ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.runners, id)
}
