package catalog

import (
	"context"

	"decant/catalog/kv"
)

// Exists reports whether the store holds a catalog. Unlike Sync, it makes none.
func (c *Catalog) Exists(ctx context.Context) (bool, error) {
	header, err := c.store.Get(ctx, headerKey)
	return header.Version != kv.Absent, err
}

// Erase removes the catalog with its store, and leaves Pinot as it is.
func (c *Catalog) Erase(ctx context.Context) error { return kv.Erase(ctx, c.store) }
