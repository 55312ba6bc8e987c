package catalog

import (
	"context"
	"errors"

	"decant/catalog/kv"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Cursor says which rows of its inputs an edition is known to reflect, so that the next can be a
// patch. The edition may reflect later ones too. It is not changed in place.
type Cursor struct {
	// Meaning covers all that the view's rows depend on, other than the rows of its inputs.
	Meaning Hash                            `json:"meaning"`
	Tables  map[pinot.TableName]TableCursor `json:"tables,omitempty"`
	// Views has the parts of the editions that were read.
	Views map[ID][]Part `json:"views,omitempty"`
	// Clock has the bounds that stood for the time in the view's conditions on now().
	Clock []int64 `json:"clock,omitempty"`
}

// TableCursor is a Cursor's place in one table.
type TableCursor struct {
	Sealed Hashes `json:"sealed,omitempty"`
	// Consumed counts the records of each consuming segment, also those that an upsert has superseded.
	Consumed map[string]int64 `json:"consumed,omitempty"`
	// Outdated names the consuming segments that may have begun under an earlier config, by which they will commit.
	Outdated []string `json:"outdated,omitempty"`
}

// Records counts the records of all consuming segments.
func (c *Cursor) Records() (records int64) {
	for _, table := range c.Tables {
		for _, count := range table.Consumed {
			records += count
		}
	}
	return records
}

// RecordPatch publishes some buckets and records the pass that made them, in one commit. So the rows
// and their Cursor never part, whenever a crash comes. The view's buckets must be its edition.
func (l *Lease) RecordPatch(ctx context.Context, began timerange.Instant, intake Intake, buckets []*Bucket) error {
	view := l.catalog.Snapshot().View(l.view)
	if view == nil {
		return ErrNotFound
	}
	if view.AwaitsEdition() || !view.edition.empty() {
		return errors.New("the view's buckets are not its edition, so they cannot be patched")
	}
	var old []*Bucket
	pages := map[int64]timerange.Instant{} // a time in each page that changes
	for _, bucket := range buckets {
		old = append(old, view.bucketAt(bucket.Range.Start))
		pages[view.pageOf(bucket.Range.Start)] = bucket.Range.Start
	}
	if err := l.catalog.recordReplaced(ctx, l.view, old, buckets); err != nil {
		return err
	}
	return l.change(ctx, func(e Entry) (*Entry, []kv.Write) {
		e.LastPass = began
		e.Intake = intake
		e.Buckets = WithExtras(e.Buckets, buckets)
		var writes []kv.Write
		for _, start := range pages {
			writes = append(writes, e.writePage(start))
		}
		return &e, writes
	})
}
