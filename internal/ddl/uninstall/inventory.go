package uninstall

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/ddl/recovery"
	"decant/internal/pinot"
)

// table is a storage table in Pinot.
type table struct {
	name           pinot.TableName
	label          catalog.Label
	mayHoldHistory bool
}

// inventory is what Decant has made in a cluster.
type inventory struct {
	doomed []table
	spared []table // other catalogs'
	// remnants are tables that the catalog records and Pinot lacks. A crash may have left their schemas.
	remnants []pinot.TableName
}

func (r *Removal) takeInventory(ctx context.Context) (*inventory, error) {
	recorded, err := r.recordedTables(ctx)
	if err != nil {
		return nil, err
	}
	names, err := r.Client.AllTables(ctx)
	if err != nil {
		return nil, err
	}
	found := &inventory{}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if catalog.StoredView(name) == "" {
			continue
		}
		configs, err := r.Client.Configs(ctx, name)
		view, ours := recorded[name]
		if errors.Is(err, pinot.ErrNoTable) || pinot.Denied(err) && !ours {
			continue
		}
		if err != nil {
			return nil, err
		}
		delete(recorded, name)
		t := table{name: name, label: catalog.ReadLabel(configs[0].Metadata.Custom)}
		t.mayHoldHistory = view != nil && view.Policy.Retention > 0 || !ours && recovery.HasRetention(t.label)
		switch owner := t.label.Owner; {
		case owner == "" && !ours: // someone else's table, with a name like a storage table's
		case owner == "" || r.Catalog != nil && owner == r.Catalog.ID() || slices.Contains(r.AlsoCatalog, owner):
			found.doomed = append(found.doomed, t)
		default:
			found.spared = append(found.spared, t)
		}
	}
	found.remnants = slices.Collect(maps.Keys(recorded))
	return found, nil
}

// recordedTables gives the storage tables that the catalog names, with their views. That of a dropped view has none.
func (r *Removal) recordedTables(ctx context.Context) (map[pinot.TableName]*catalog.Entry, error) {
	recorded := map[pinot.TableName]*catalog.Entry{}
	if r.Catalog == nil {
		return recorded, nil
	}
	if err := r.Catalog.Sync(ctx); err != nil {
		return nil, err
	}
	dropped, err := r.Catalog.Dropped(ctx)
	for _, name := range dropped {
		recorded[name] = nil
	}
	for _, view := range r.Catalog.Snapshot().Views {
		recorded[view.Storage.Table] = view
	}
	return recorded, err
}

func (r *Removal) listDoomed(found *inventory) {
	r.say("This deletes:")
	if r.Catalog != nil {
		r.say("  the catalog in %s", r.Place)
		for _, view := range r.Catalog.Snapshot().InOrder() {
			r.say("  view %s", view.Name)
		}
		for sink := range r.Catalog.Snapshot().Sinks() {
			r.say("  sink %s (what it wrote stays)", sink.Name)
		}
	}
	for _, t := range found.doomed {
		if t.mayHoldHistory {
			r.say("  table %s (it may hold history, which cannot be built again)", t.name)
		} else {
			r.say("  table %s", t.name)
		}
	}
}

func (r *Removal) listSpared(found *inventory) {
	if len(found.spared) == 0 {
		return
	}
	lines := map[catalog.ID]string{}
	for _, t := range found.spared {
		if lines[t.label.Owner] == "" {
			lines[t.label.Owner] = "  " + string(t.label.Owner) + ", kept in " + t.label.Home.String() + ":"
		}
		lines[t.label.Owner] += " " + string(t.name)
	}
	r.say("These tables belong to other catalogs, and stay. If no Decant runs on one, add --also-catalog ID to delete its tables:\n%s",
		strings.Join(slices.Sorted(maps.Values(lines)), "\n"))
}
