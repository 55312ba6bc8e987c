package freshness

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/timerange"
)

// MaxAge is how long a table counts as known after its last successful check. No
// allowance for staleness reaches further.
const MaxAge = 30 * time.Second

// Table is what is known of a base table and its views at one moment.
type Table struct {
	Inventory *Inventory // nil before the first scan
	Views     []*Status
	// Settings is nil until a probe of the brokers has succeeded. Err is why the last one failed, if one has.
	Settings *pinot.Settings
	Err      error
	Checked  time.Time // the last time at which the Inventory is known to have held
	Changed  time.Time // when a scan last found a difference
	// Restless gives the time in which a view's buckets go on losing rows to upserts.
	Restless map[catalog.ID]timerange.Set

	sealedChecked time.Time // as Checked, for SealedOnly
}

// Known reports whether the table was checked recently enough to plan and build by.
func (t *Table) Known(now time.Time) bool { return t.Inventory != nil && now.Sub(t.Checked) <= MaxAge }

// View finds a view's status, or gives nil.
func (t *Table) View(id catalog.ID) *Status {
	for _, status := range t.Views {
		if status.ID == id {
			return status
		}
	}
	return nil
}

// Config is what a Monitor needs.
type Config struct {
	Client  *pinot.Client
	Catalog *catalog.Catalog
	// ZooKeeper is the address of Pinot's. If it is empty, DiscoverZooKeeper says
	// whether to try the one that the controller names.
	ZooKeeper         string
	DiscoverZooKeeper bool
	ZooKeeperTLS      *tls.Config // nil for plain text
	// PollInterval is between checks of a table that no query asks for.
	PollInterval time.Duration
	// Wait is how long Confirm waits.
	Wait time.Duration
	Now  func() time.Time
	Log  *slog.Logger
}

// Monitor keeps an inventory of every table that has a view.
type Monitor struct {
	Config
	cluster  atomic.Pointer[pinot.Cluster]
	listener atomic.Pointer[listener]
	changes  atomic.Uint64 // counts new inventories

	mu      sync.RWMutex
	watches map[pinot.TableName]*watch
}

// NewMonitor makes a Monitor, which polls only while Run runs.
func NewMonitor(config Config) *Monitor {
	return &Monitor{Config: config, watches: map[pinot.TableName]*watch{}}
}

// Cluster is the cluster's name and release, as last read.
func (m *Monitor) Cluster(ctx context.Context) (pinot.Cluster, error) {
	cluster := m.cluster.Load()
	if cluster != nil {
		return *cluster, nil
	}
	return m.readCluster(ctx)
}

func (m *Monitor) readCluster(ctx context.Context) (pinot.Cluster, error) {
	cluster, err := m.Client.Cluster(ctx)
	if err == nil {
		m.cluster.Store(&cluster)
	}
	return cluster, err
}

// Run starts and stops a watch for each base table as views come and go, until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { m.listen(ctx) })
	stops := map[pinot.TableName]context.CancelFunc{}
	tick := time.NewTicker(200 * time.Millisecond)
	defer tick.Stop()
	for {
		wanted := map[pinot.TableName]bool{}
		for _, name := range watched(m.Catalog.Snapshot()) {
			wanted[name] = true
			if stops[name] == nil {
				watchCtx, stop := context.WithCancel(ctx)
				stops[name] = stop
				w := m.watch(name)
				running.Go(func() { w.run(watchCtx) })
			}
		}
		for name, stop := range stops {
			if !wanted[name] {
				stop()
				delete(stops, name)
				m.forget(name)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
}

func watched(snapshot *catalog.Snapshot) []pinot.TableName {
	var names []pinot.TableName
	for _, view := range slices.Concat(snapshot.Views, snapshot.Tables) {
		tables, _ := snapshot.Sources(view.Inputs()...)
		names = append(append(names, view.Base), tables...)
	}
	return names
}

func (m *Monitor) watch(name pinot.TableName) *watch {
	m.mu.RLock()
	w := m.watches[name]
	m.mu.RUnlock()
	if w != nil {
		return w
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.watches[name] == nil {
		m.watches[name] = newWatch(m, name)
	}
	return m.watches[name]
}

func (m *Monitor) pokeAll() {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, w := range m.watches {
		w.poke()
	}
}

func (m *Monitor) forget(name pinot.TableName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.watches, name)
}

// Table gives a base table, whose name may be in any letter case, or nil if it has
// no view. It does no I/O.
func (m *Monitor) Table(name pinot.TableName) *Table {
	views := m.Catalog.Snapshot().On(name)
	if len(views) == 0 {
		return nil
	}
	base := views[0].Base
	for _, view := range views {
		if view.Base == name {
			base = name
		}
	}
	return m.watch(base).current()
}

// Status gives one view's status. Unless all its tables have been checked recently, no bucket is valid.
func (m *Monitor) Status(view *catalog.Entry) *Status {
	oldest, checked := m.OldestCheck(view.View)
	status := m.watch(view.Base).current().View(view.ID)
	if status != nil && m.Now().Sub(checked) <= MaxAge {
		return status
	}
	return unusable(view, &Inventory{}, Unchecked, reason.FreshnessUnknown.Errorf("table %s has not been checked in the last %v", oldest, MaxAge))
}

// OldestCheck finds, among the tables that a view's rows come from, the one that has gone
// unchecked the longest. The time is zero if it has never been checked.
func (m *Monitor) OldestCheck(view *catalog.View) (oldest pinot.TableName, checked time.Time) {
	oldest = view.Base
	checked, _, _ = m.watch(oldest).checkState(Everything)
	if len(view.WholeInputs) == 0 {
		return oldest, checked
	}
	for _, table := range m.Catalog.Snapshot().InputTables(view) {
		at, _, _ := m.watch(table).checkState(Everything)
		if at.Before(checked) {
			oldest = table
			checked = at
		}
	}
	return oldest, checked
}

// Audit runs the proofs of a table's views now, with no new scan.
func (m *Monitor) Audit(ctx context.Context, base pinot.TableName) (*Table, error) {
	w := m.watch(base)
	err := w.exclusively(ctx, w.audit)
	return w.current(), err
}

// Check scans a base table now. With audit set it also runs the proofs of its
// views' buckets, as it does anyway where rows can be superseded.
func (m *Monitor) Check(ctx context.Context, base pinot.TableName, audit bool) (*Table, error) {
	w := m.watch(base)
	err := w.scan(ctx, audit)
	return w.current(), err
}

// CheckAfter gives a table as a check that began after a time found it. It scans only a table that may have changed.
func (m *Monitor) CheckAfter(ctx context.Context, name pinot.TableName, after time.Time) (*Table, error) {
	table := m.watch(name).current()
	if table.Checked.After(after) {
		return table, nil
	}
	exists := table.Inventory != nil && table.Inventory.Table != nil
	if exists && m.Unchanged(ctx, table.Inventory, Everything) {
		return table, nil
	}
	return m.Check(ctx, name, false)
}

// Settings gives the brokers' settings as one of some tables showed them. If none has
// rows to probe with, it assumes Pinot's defaults.
func (m *Monitor) Settings(ctx context.Context, tables []pinot.TableName) (*pinot.Settings, error) {
	var failure error
	for _, name := range tables {
		table := m.watch(name).current()
		if table.Settings != nil {
			return table.Settings, nil
		}
		if !errors.Is(table.Err, pinot.ErrNoData) {
			failure = cmp.Or(table.Err, errors.New("they have not been probed yet"))
		}
	}
	cluster, err := m.Cluster(ctx)
	return &pinot.Settings{Release: cluster.Release, MaxLimit: math.MaxInt32}, cmp.Or(failure, err)
}

// Doubt asks for a scan and an audit soon, because a proof failed.
func (m *Monitor) Doubt(base pinot.TableName) {
	w := m.watch(base)
	w.doubted.Store(true)
	w.poke()
}

// SealedRowsOnly reports whether a pass leaves every row of a view in a fingerprinted bucket: its
// table has no stream, and no bucket is held back. An earlier release did not record that.
func (m *Monitor) SealedRowsOnly(ctx context.Context, view *catalog.View) bool {
	table, err := m.CheckAfter(ctx, view.Base, time.Time{})
	return err == nil && view.Policy.Buffer == 0 && table.Inventory.Table != nil && !table.Inventory.Table.Has(pinot.Realtime)
}
