package catalog

import (
	"context"
	"errors"

	"decant/catalog/kv"
)

// Standing is how the catalog compares with the storage tables in Pinot.
type Standing string

// The standings.
const (
	// Current says that nothing in Pinot is known to be missing from the catalog.
	Current Standing = "current"
	// Behind says that a later copy of the catalog has made tables or parts that this one lacks.
	Behind Standing = "behind"
	// Lost says that the catalog is new, and that the one which had its Home left views.
	Lost Standing = "lost"
	// Unproven says that the catalog is new, and that others have views. One of those
	// may be what the operator meant to open, or they may be other Decants'.
	Unproven Standing = "new"
)

// Warning explains a standing other than Current. Anyone may read it, so it names nothing.
func (s Standing) Warning() string {
	switch s {
	case Behind:
		return "the catalog is behind: a later copy of it has changed the views in Pinot, so this one builds, deletes and exports nothing; " +
			"start Decant on the later copy, or run decant recover"
	case Lost:
		return "the catalog is lost: it is empty, and Pinot holds the views of a Decant that ran here; " +
			"start Decant with that one's --data-dir, or run decant recover"
	case Unproven:
		return "the catalog is new, and Pinot holds the views of other catalogs; " +
			"if they should be this Decant's, check --data-dir and --zk, or run decant recover"
	}
	return ""
}

// NeedsRecovery reports whether the catalog is known to lack what it once had.
func (s Standing) NeedsRecovery() bool { return s == Behind || s == Lost }

// ErrBehind refuses a change to Pinot that could harm the views of a later copy of the catalog.
var ErrBehind = errors.New(Behind.Warning())

// Standing is the outcome of the last comparison with Pinot. It does no I/O.
func (c *Catalog) Standing() Standing {
	standing := c.standing.Load()
	if standing == nil || *standing != Behind && !c.Snapshot().Unused() {
		return Current
	}
	return *standing
}

// SetStanding takes the outcome of a comparison with Pinot.
func (c *Catalog) SetStanding(standing Standing) { c.standing.Store(&standing) }

// Unused reports whether the catalog has never had a view.
func (s *Snapshot) Unused() bool { return s.revision == kv.Absent }

// RenewID gives the catalog a new id. What its other copies have made, and go on to
// make, is then another catalog's.
func (c *Catalog) RenewID(ctx context.Context) error {
	_, err := c.store.Commit(ctx, put(headerKey, header{Format: format, ID: NewID()}), kv.Write{Key: revisionKey, Value: []byte("{}"), Expect: kv.Any})
	if err != nil {
		return err
	}
	return c.Sync(ctx)
}
