package refresh

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"decant/catalog"
	"decant/internal/pinot"
)

// StorageTable is a table in Pinot that holds a view of some catalog.
type StorageTable struct {
	Name pinot.TableName
	catalog.Label
}

// Findings is how Pinot's storage tables compare with the catalog.
type Findings struct {
	// Own are the tables of the catalog's views. One that bears another id was taken
	// over by a copy of the catalog that has been recovered.
	Own []StorageTable
	// Others are the tables of no view here. One that bears this catalog's id was made
	// by a later copy of it.
	Others []StorageTable
	// Leftovers are the parts of the Own tables that the catalog will neither read nor delete.
	Leftovers map[pinot.TableName][]string
	// Later are the tables that show the catalog to be behind, by their labels or their parts.
	Later []pinot.TableName
}

// auditor compares the catalog with the storage tables.
type auditor struct {
	tried     chan struct{} // closed once the first audit has ended, well or not
	announce  func()
	overdue   chan struct{} // closed once it should have
	succeeded atomic.Bool

	mu      sync.Mutex
	foreign map[pinot.TableName]catalog.Label // read once, since such a table never becomes ours
}

func newAuditor() *auditor {
	a := &auditor{tried: make(chan struct{}), overdue: make(chan struct{})}
	a.announce = sync.OnceFunc(func() { close(a.tried) })
	time.AfterFunc(3*time.Second, func() { close(a.overdue) })
	return a
}

// CheckCatalog fails if Pinot and the sinks' targets must be left as they are. After a
// start it waits for the first audit.
func (r *Refresher) CheckCatalog(ctx context.Context) error {
	select {
	case <-r.auditor.tried:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if r.Catalog.Standing() == catalog.Behind {
		return catalog.ErrBehind
	}
	return nil
}

// Standing is the catalog's. Just after a start it waits a little for the first audit.
func (r *Refresher) Standing(ctx context.Context) catalog.Standing {
	select {
	case <-r.auditor.tried:
	case <-r.auditor.overdue:
	case <-ctx.Done():
	}
	return r.Catalog.Standing()
}

// ProvenCurrent reports whether an audit has succeeded, and the last did not find the catalog behind.
func (r *Refresher) ProvenCurrent() bool {
	return r.auditor.succeeded.Load() && r.Catalog.Standing() != catalog.Behind
}

// Audit compares the catalog with every storage table, and sets its standing.
func (r *Refresher) Audit(ctx context.Context) (*Findings, error) { return r.audit(ctx, true) }

// audit looks into the catalog's own tables only if it is thorough or has not yet proven
// the catalog current. Otherwise the views' workers tell of a part that they do not know.
func (r *Refresher) audit(ctx context.Context, thorough bool) (*Findings, error) {
	a := r.auditor
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.announce()
	findings, err := r.inspectTables(ctx, thorough || !r.ProvenCurrent())
	if err != nil {
		return nil, err
	}
	r.conclude(findings)
	a.succeeded.Store(true)
	return findings, nil
}

// inspectTables reads the tables, the views and the drops in that order. A view is stored
// before its table is made, so one that comes or goes meanwhile is found in one of them.
func (r *Refresher) inspectTables(ctx context.Context, thorough bool) (*Findings, error) {
	names, err := r.Client.AllTables(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.Catalog.Sync(ctx); err != nil {
		return nil, err
	}
	snapshot, id := r.Catalog.Snapshot(), r.Catalog.ID()
	names = slices.DeleteFunc(names, func(name pinot.TableName) bool { return catalog.StoredView(name) == "" })
	names, err = r.withoutDropped(ctx, names)
	if err != nil {
		return nil, err
	}
	if !thorough {
		names = slices.DeleteFunc(names, func(name pinot.TableName) bool { return snapshot.Storing(name) != nil })
	}
	tables, err := r.readLabels(ctx, names)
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
		spare, err := r.findSpareParts(ctx, view.View)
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
func (r *Refresher) withoutDropped(ctx context.Context, tables []pinot.TableName) (kept []pinot.TableName, err error) {
	dropped, err := r.Catalog.Dropped(ctx)
	if err != nil {
		return nil, err
	}
	deleted, err := r.Catalog.Deleted(ctx)
	if err != nil {
		return nil, err
	}
	for _, table := range tables {
		switch view := catalog.StoredView(table); {
		case dropped[view] == table:
		case slices.Contains(deleted, view):
			err = errors.Join(err, r.Catalog.RecordDropped(ctx, view, table))
		default:
			kept = append(kept, table)
		}
	}
	return kept, err
}

// readLabels leaves out the tables that are gone or have no label.
func (r *Refresher) readLabels(ctx context.Context, names []pinot.TableName) ([]StorageTable, error) {
	tables := make([]StorageTable, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i, name := range names {
		label, known := r.auditor.foreign[name]
		tables[i] = StorageTable{name, label}
		if known {
			continue
		}
		group.Go(func() error {
			configs, err := r.Client.Configs(ctx, name)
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
	return slices.DeleteFunc(tables, func(table StorageTable) bool { return table.Owner == "" }), err
}

// findSpareParts gives the parts of a view's table that no bucket names. It needs no lease.
func (r *Refresher) findSpareParts(ctx context.Context, view *catalog.View) (spare catalog.SpareParts, err error) {
	present, err := r.listParts(ctx, view)
	if err != nil {
		return spare, err
	}
	if err := r.Catalog.Sync(ctx); err != nil {
		return spare, err
	}
	entry := r.Catalog.Snapshot().View(view.ID)
	if entry == nil {
		return spare, nil
	}
	spare, err = r.Catalog.SortSpareParts(ctx, view.ID, unnamed(entry, present))
	if err != nil || len(spare.Unrecorded) == 0 {
		return spare, err
	}
	// A part that was deleted since the listing may have lost its record too.
	present, err = r.listParts(ctx, view)
	spare.Unrecorded = slices.DeleteFunc(spare.Unrecorded, func(part string) bool { return !slices.Contains(present, part) })
	return spare, err
}

// listParts lists the segments of a view's table, which has none if it is missing.
func (r *Refresher) listParts(ctx context.Context, view *catalog.View) ([]string, error) {
	parts, err := r.Client.SegmentNames(ctx, view.Storage.Table, pinot.Offline)
	if pinot.HasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	return parts, err
}

// conclude sets the catalog's standing. It logs a bad one at every audit if it needs
// recovery, and otherwise what has changed.
func (r *Refresher) conclude(findings *Findings) {
	was, standing := r.Catalog.Standing(), r.standingOf(findings)
	r.Catalog.SetStanding(standing)
	foreign := map[pinot.TableName]catalog.Label{}
	var homes []string
	for _, table := range findings.Others {
		if table.Owner == r.Catalog.ID() {
			continue
		}
		if _, known := r.auditor.foreign[table.Name]; !known {
			r.Log.Info("a storage table belongs to another catalog and is left alone", "table", table.Name, "catalog", table.Owner, "at", table.Home)
		}
		foreign[table.Name] = table.Label
		if standing != catalog.Lost || table.Home.Same(r.Catalog.Home) {
			homes = append(homes, table.Home.String())
		}
	}
	r.auditor.foreign = foreign
	slices.Sort(homes)
	switch {
	case standing == catalog.Behind:
		r.Log.Error(standing.Warning(), "catalog", r.Catalog.Home, "tables", findings.Later)
	case standing == catalog.Lost:
		r.Log.Error(standing.Warning(), "catalog", r.Catalog.Home, "others", slices.Compact(homes))
	case standing == catalog.Unproven && was != standing:
		r.Log.Warn(standing.Warning(), "catalog", r.Catalog.Home, "others", slices.Compact(homes))
	case was == catalog.Behind:
		r.Log.Info("the catalog is current again")
	}
}

func (r *Refresher) standingOf(findings *Findings) catalog.Standing {
	switch {
	case len(findings.Later) > 0:
		return catalog.Behind
	case len(findings.Others) == 0 || !r.Catalog.Snapshot().Unused():
		return catalog.Current
	case slices.ContainsFunc(findings.Others, func(table StorageTable) bool { return table.Home.Same(r.Catalog.Home) }):
		return catalog.Lost
	}
	return catalog.Unproven
}
