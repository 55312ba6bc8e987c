package access

import (
	"context"
	"slices"
	"strings"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
)

const (
	// askAgainAfter is how often a caller with a row filter is asked about.
	askAgainAfter = time.Minute
	// filteredRemembered is how long such a caller counts after their last query.
	filteredRemembered = time.Hour
)

// filteredCaller is what is known of a caller who read a table through a row filter.
type filteredCaller struct {
	table        pinot.TableName
	at           time.Time
	readsStorage bool
}

// NoteRowFilter hears that a caller has read a table through a row filter. It finds out,
// in the background, whether Pinot would let them read a view's storage too.
func (c *Checker) NoteRowFilter(caller pinot.Identity, table pinot.TableName) {
	table, _ = table.SplitType()
	key := keyOf(caller, table)
	seen, known := c.filteredCallers.Get(key)
	if known && c.now().Sub(seen.at) < askAgainAfter {
		return
	}
	seen.table = table
	seen.at = c.now()
	c.filteredCallers.Add(key, seen)
	c.background.Go(func() {
		ctx, cancel := context.WithTimeout(c.open, Remembered)
		defer cancel()
		// A broker checks the rights to a name before it looks for the table.
		view := pinot.TableName(strings.TrimSuffix(string(table), table.Bare()) + "any") // in the table's database
		_, err := c.client.As(caller).Admit(ctx, catalog.StorageName(view, catalog.NewID()))
		if pinot.Denied(err) || NoRows(err) {
			seen.readsStorage = !pinot.Denied(err)
			c.filteredCallers.Add(key, seen)
		}
	})
}

// FilteredCallerReadsStorage reports whether someone has lately read a table through a row
// filter who could read the storage of a view on it.
func (c *Checker) FilteredCallerReadsStorage(table pinot.TableName) bool {
	return slices.ContainsFunc(c.filteredCallers.Values(), func(seen filteredCaller) bool {
		return seen.readsStorage && seen.table.Fold() == table.Fold() && c.now().Sub(seen.at) < filteredRemembered
	})
}
