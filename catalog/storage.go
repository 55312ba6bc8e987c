package catalog

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"decant/catalog/kv"
	"decant/internal/pinot"
)

// droppedStorage is the table of a view that was dropped or replaced. Only such a
// record, written in the commit that removes the view, lets a table be deleted: that
// the catalog lacks a view proves nothing, since it may be an older copy.
type droppedStorage struct {
	Table pinot.TableName `json:"table"`
}

// deletedViews are the latest views whose tables have been deleted, oldest first.
type deletedViews []ID

const mostDeletedViews = 1000

// removeView gives the writes that take a view out of the catalog.
func removeView(view *View) []kv.Write {
	writes := []kv.Write{remove(viewKey(view.ID)), remove(leaseKey(view.ID))}
	if view.Plain {
		return writes
	}
	return append(writes, put(droppedKey(view.ID), droppedStorage{view.Storage.Table}))
}

// RecordDropped has the table of a dropped view deleted again, after something made it anew.
func (c *Catalog) RecordDropped(ctx context.Context, view ID, table pinot.TableName) error {
	_, err := c.store.Commit(ctx, put(droppedKey(view), droppedStorage{table}))
	return err
}

// Dropped gives the tables of dropped views that are yet to be deleted, by view.
func (c *Catalog) Dropped(ctx context.Context) (map[ID]pinot.TableName, error) {
	records, err := c.store.List(ctx, droppedDir)
	if err != nil {
		return nil, err
	}
	tables := map[ID]pinot.TableName{}
	for _, record := range records {
		dropped, err := decode[droppedStorage](record)
		if err != nil {
			return nil, err
		}
		tables[idOf(record)] = dropped.Table
	}
	return tables, nil
}

// Deleted lists the latest dropped views whose tables have been deleted.
func (c *Catalog) Deleted(ctx context.Context) ([]ID, error) {
	views, _, err := c.readDeleted(ctx)
	return views, err
}

func (c *Catalog) readDeleted(ctx context.Context) (deletedViews, kv.Version, error) {
	record, err := c.store.Get(ctx, deletedKey)
	if err != nil || record.Version == kv.Absent {
		return nil, kv.Absent, err
	}
	views, err := decode[deletedViews](record)
	if err != nil {
		return nil, kv.Absent, err
	}
	return *views, record.Version, nil
}

// RecordDeleted removes the last records of a dropped view whose table is deleted.
func (c *Catalog) RecordDeleted(ctx context.Context, view ID) error {
	if err := c.removeAll(ctx, partsKey(view)); err != nil {
		return err
	}
	for {
		views, version, err := c.readDeleted(ctx)
		if err != nil {
			return err
		}
		if !slices.Contains(views, view) {
			views = append(views, view)
		}
		list := put(deletedKey, views[max(0, len(views)-mostDeletedViews):])
		list.Expect = version
		_, err = c.store.Commit(ctx, list, remove(droppedKey(view)), remove(leaseKey(view)))
		if !errors.Is(err, kv.ErrConflict) {
			return err
		}
	}
}

// Storage is the Pinot table that holds a view's parts.
type Storage struct {
	Table  pinot.TableName   `json:"table"`
	Schema pinot.Schema      `json:"schema"`
	Config pinot.TableConfig `json:"config"`
}

// The names in a storage table that are Decant's own.
const (
	HiddenPrefix = "decant_"
	// TimeColumn holds the first instant of a row's grain, as the base table would.
	TimeColumn = HiddenPrefix + "time"
	// ShownColumn is 1 in a group that passes the view's Having, and else 0.
	ShownColumn = HiddenPrefix + "shown"
	// MarkerColumn is 1 in the one row of each part that is not data.
	MarkerColumn = HiddenPrefix + "marker"
)

var (
	notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]+`)
	storageName     = regexp.MustCompile(`(?i)decant_mv_\w*[0-9a-f]{12}`)
	storedView      = regexp.MustCompile(`^decant_mv_\w*([0-9a-f]{12})$`)
)

// StorageName names the table for a new view. Pinot forbids double underscores.
func StorageName(view pinot.TableName, id ID) pinot.TableName {
	name := notAlphanumeric.ReplaceAllString(HiddenPrefix+"mv_"+view.Bare()+"_"+string(id), "_")
	return pinot.TableName(strings.TrimSuffix(string(view), view.Bare()) + name)
}

// StoredView gives the id of the view that a table was named for, or nothing.
func StoredView(table pinot.TableName) ID {
	match := storedView.FindStringSubmatch(table.Bare())
	if match == nil {
		return ""
	}
	return ID(match[1])
}

// NamesStorage reports whether text holds the name of any catalog's storage table.
func NamesStorage(text string) bool {
	return strings.Contains(strings.ToLower(text), "decant_mv_") && storageName.MatchString(text)
}
