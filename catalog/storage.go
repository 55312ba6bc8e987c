package catalog

import (
	"context"

	"decant/internal/pinot"
)

// NoteStorage records that a view's storage is about to be created. The note outlives
// the view: a schema says nothing of its owner, so one that a crash left without its
// table can be found in no other way.
func (c *Catalog) NoteStorage(ctx context.Context, view *View) error {
	_, err := c.store.Commit(ctx, put(storageKey(view.ID), storageNote{view.Storage.Table}))
	return err
}

// NotedStorage gives the tables that were noted and not forgotten, with their views.
func (c *Catalog) NotedStorage(ctx context.Context) (map[pinot.TableName]ID, error) {
	records, err := c.store.List(ctx, storageDir)
	if err != nil {
		return nil, err
	}
	noted := map[pinot.TableName]ID{}
	for _, record := range records {
		note, err := decode[storageNote](record)
		if err != nil {
			return nil, err
		}
		noted[note.Table] = idOf(record)
	}
	return noted, nil
}

// ForgetStorage removes the last records of a dropped view whose storage is deleted.
func (c *Catalog) ForgetStorage(ctx context.Context, view ID) error {
	_, err := c.store.Commit(ctx, remove(storageKey(view)), remove(leaseKey(view)))
	return err
}
