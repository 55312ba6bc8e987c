package storage

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"decant/catalog"
	"decant/internal/pinot"
)

// Table is a table in Pinot that holds a view of some catalog.
type Table struct {
	Name pinot.TableName
	catalog.Label
}

// Findings is how Pinot's storage tables compare with the catalog.
type Findings struct {
	// Own are the tables of the catalog's views. One that bears another id was taken
	// over by a copy of the catalog that has been recovered.
	Own []Table
	// Others are the tables of no view here. One that bears this catalog's id was made
	// by a later copy of it.
	Others []Table
	// Leftovers are the parts of the Own tables that the catalog will neither read nor delete.
	Leftovers map[pinot.TableName][]string
	// Later are the tables that show the catalog to be behind, by their labels or their parts.
	Later []pinot.TableName
}

// Auditor compares the catalog with the storage tables.
type Auditor struct {
	client  *pinot.Client
	catalog *catalog.Catalog
	log     *slog.Logger

	tried     chan struct{} // closed once the first audit has ended, well or not
	announce  func()
	overdue   chan struct{} // closed once it should have
	succeeded atomic.Bool

	mu      sync.Mutex
	foreign map[pinot.TableName]catalog.Label // read once, since such a table never becomes ours
}

func newAuditor(client *pinot.Client, views *catalog.Catalog, log *slog.Logger) *Auditor {
	a := &Auditor{client: client, catalog: views, log: log, tried: make(chan struct{}), overdue: make(chan struct{})}
	a.announce = sync.OnceFunc(func() { close(a.tried) })
	time.AfterFunc(3*time.Second, func() { close(a.overdue) })
	return a
}

// CheckCatalog fails if Pinot and the sinks' targets must be left as they are. After a
// start it waits for the first audit.
func (a *Auditor) CheckCatalog(ctx context.Context) error {
	select {
	case <-a.tried:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if a.catalog.Standing() == catalog.Behind {
		return catalog.ErrBehind
	}
	return nil
}

// Standing is the catalog's. Just after a start it waits a little for the first audit.
func (a *Auditor) Standing(ctx context.Context) catalog.Standing {
	select {
	case <-a.tried:
	case <-a.overdue:
	case <-ctx.Done():
	}
	return a.catalog.Standing()
}

// ProvenCurrent reports whether an audit has succeeded, and the last did not find the catalog behind.
func (a *Auditor) ProvenCurrent() bool {
	return a.succeeded.Load() && a.catalog.Standing() != catalog.Behind
}

// Audit compares the catalog with every storage table, and sets its standing.
func (a *Auditor) Audit(ctx context.Context) (*Findings, error) { return a.audit(ctx, true) }

// audit looks into the catalog's own tables only if it is thorough or has not yet proven
// the catalog current. Otherwise the views' sweepers tell of a part that they do not know.
func (a *Auditor) audit(ctx context.Context, thorough bool) (*Findings, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.announce()
	findings, err := a.inspectTables(ctx, thorough || !a.ProvenCurrent())
	if err != nil {
		return nil, err
	}
	a.conclude(findings)
	a.succeeded.Store(true)
	return findings, nil
}

// inspectTables reads the tables, the views and the drops in that order. A view is stored
// before its table is made, so one that comes or goes meanwhile is found in one of them.
func (a *Auditor) inspectTables(ctx context.Context, thorough bool) (*Findings, error) {
	names, err := a.client.AllTables(ctx)
	if err != nil {
		return nil, err
	}
	if err := a.catalog.Sync(ctx); err != nil {
		return nil, err
	}
	snapshot := a.catalog.Snapshot()
	id := a.catalog.ID()
	names = slices.DeleteFunc(names, func(name pinot.TableName) bool { return catalog.StoredView(name) == "" })
	names, err = a.withoutDropped(ctx, names)
	if err != nil {
		return nil, err
	}
	if !thorough {
		names = slices.DeleteFunc(names, func(name pinot.TableName) bool { return snapshot.Storing(name) != nil })
	}
	tables, err := a.readLabels(ctx, names)
	if err != nil {
		return nil, err
	}
	findings := &Findings{Leftovers: map[pinot.TableName][]string{}}
	for _, table := range tables {
		view := snapshot.Storing(table.Name)
		if view == nil {
			findings.Others = append(findings.Others, table)
			if table.Owner == id {
				findings.Later = append(findings.Later, table.Name)
			}
			continue
		}
		spare, err := a.findSpareParts(ctx, view.View)
		if err != nil {
			return nil, err
		}
		findings.Own = append(findings.Own, table)
		findings.Leftovers[table.Name] = slices.Concat(spare.Inherited, spare.Unrecorded)
		if table.TakenFrom(id) || anyNamedBy(spare.Unrecorded, id) {
			findings.Later = append(findings.Later, table.Name)
		}
	}
	return findings, nil
}

func anyNamedBy(parts []string, id catalog.ID) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return catalog.NamedBy(part, id) })
}

// withoutDropped leaves out the tables of dropped views, and has those deleted again
// that have come back.
func (a *Auditor) withoutDropped(ctx context.Context, tables []pinot.TableName) (kept []pinot.TableName, err error) {
	dropped, err := a.catalog.Dropped(ctx)
	if err != nil {
		return nil, err
	}
	deleted, err := a.catalog.Deleted(ctx)
	if err != nil {
		return nil, err
	}
	for _, table := range tables {
		view := catalog.StoredView(table)
		switch {
		case dropped[view] == table:
		case slices.Contains(deleted, view):
			err = errors.Join(err, a.catalog.RecordDropped(ctx, view, table))
		default:
			kept = append(kept, table)
		}
	}
	return kept, err
}

// readLabels leaves out the tables that are gone or have no label.
func (a *Auditor) readLabels(ctx context.Context, names []pinot.TableName) ([]Table, error) {
	tables := make([]Table, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i, name := range names {
		label, known := a.foreign[name]
		tables[i] = Table{name, label}
		if known {
			continue
		}
		group.Go(func() error {
			configs, err := a.client.Configs(ctx, name)
			if errors.Is(err, pinot.ErrNoTable) || pinot.Denied(err) {
				return nil
			}
			if err == nil {
				tables[i].Label = catalog.ReadLabel(configs[0].Metadata.Custom)
			}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(tables, func(table Table) bool { return table.Owner == "" }), err
}

// findSpareParts gives the parts of a view's table that no bucket names. It needs no lease.
func (a *Auditor) findSpareParts(ctx context.Context, view *catalog.View) (spare catalog.SpareParts, err error) {
	present, err := listParts(ctx, a.client, view)
	if err != nil {
		return spare, err
	}
	if err := a.catalog.Sync(ctx); err != nil {
		return spare, err
	}
	entry := a.catalog.Snapshot().View(view.ID)
	if entry == nil {
		return spare, nil
	}
	spare, err = a.catalog.SortSpareParts(ctx, view.ID, unnamed(entry, present))
	if err != nil || len(spare.Unrecorded) == 0 {
		return spare, err
	}
	// A part that was deleted since the listing may have lost its record too.
	present, err = listParts(ctx, a.client, view)
	spare.Unrecorded = slices.DeleteFunc(spare.Unrecorded, func(part string) bool { return !slices.Contains(present, part) })
	return spare, err
}

// listParts lists the segments of a view's table, which has none if it is missing.
func listParts(ctx context.Context, client *pinot.Client, view *catalog.View) ([]string, error) {
	parts, err := client.SegmentNames(ctx, view.Storage.Table, pinot.Offline)
	if pinot.HasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	return parts, err
}

// conclude sets the catalog's standing. It logs a bad one at every audit if it needs
// recovery, and otherwise what has changed.
func (a *Auditor) conclude(findings *Findings) {
	was := a.catalog.Standing()
	standing := a.standingOf(findings)
	a.catalog.SetStanding(standing)
	foreign := map[pinot.TableName]catalog.Label{}
	var homes []string
	for _, table := range findings.Others {
		if table.Owner == a.catalog.ID() {
			continue
		}
		if _, known := a.foreign[table.Name]; !known {
			a.log.Info("a storage table belongs to another catalog and is left alone", "table", table.Name, "catalog", table.Owner, "at", table.Home)
		}
		foreign[table.Name] = table.Label
		if standing != catalog.Lost || table.Home.Same(a.catalog.Home) {
			homes = append(homes, table.Home.String())
		}
	}
	a.foreign = foreign
	slices.Sort(homes)
	switch {
	case standing == catalog.Behind:
		a.log.Error(standing.Warning(), "catalog", a.catalog.Home, "tables", findings.Later)
	case standing == catalog.Lost:
		a.log.Error(standing.Warning(), "catalog", a.catalog.Home, "others", slices.Compact(homes))
	case standing == catalog.Unproven && was != standing:
		a.log.Warn(standing.Warning(), "catalog", a.catalog.Home, "others", slices.Compact(homes))
	case was == catalog.Behind:
		a.log.Info("the catalog is current again")
	}
}

func (a *Auditor) standingOf(findings *Findings) catalog.Standing {
	switch {
	case len(findings.Later) > 0:
		return catalog.Behind
	case len(findings.Others) == 0 || !a.catalog.Snapshot().Unused():
		return catalog.Current
	case slices.ContainsFunc(findings.Others, func(table Table) bool { return table.Home.Same(a.catalog.Home) }):
		return catalog.Lost
	}
	return catalog.Unproven
}
