package catalog

import (
	"context"
	"path"
	"slices"
	"strings"

	"decant/catalog/kv"
	"decant/internal/timerange"
)

// The records here are of whole segments, so the parts that share a segment count as one, by its name.

// partRecord is written before a part is uploaded, and stays until some time after it
// is deleted. A part that has none was not uploaded by this catalog.
type partRecord struct {
	// Uploaded is when the upload began, and Store where the catalog was then.
	Uploaded timerange.Instant `json:"uploaded,omitempty"`
	Store    string            `json:"store,omitempty"`
	// Replaced says that the part's bucket has been rebuilt or withdrawn.
	Replaced bool `json:"replaced,omitempty"`
}

func partKey(view ID, part string) string { return partsKey(view) + "/" + part }

// NamedBy reports whether a part was named by a catalog with this id.
func NamedBy(part string, catalog ID) bool { return strings.HasSuffix(part, "_"+string(catalog)) }

// SegmentName is the name of a segment that this catalog uploads: a label and the catalog's id.
func (c *Catalog) SegmentName(label string) string { return label + "_" + string(c.ID()) }

// RecordUpload must come before a segment is uploaded. It gives the SegmentName.
func (c *Catalog) RecordUpload(ctx context.Context, view ID, label string, now timerange.Instant) (string, error) {
	part := c.SegmentName(label)
	_, err := c.store.Commit(ctx, put(partKey(view, part), partRecord{Uploaded: now, Store: c.Home.Store}))
	return part, err
}

// recordReplaced comes before some buckets take the place of others; a nil one is none. If that
// then fails, the records do no harm, since no part that a bucket or an edition names is deleted.
func (c *Catalog) recordReplaced(ctx context.Context, id ID, old, next []*Bucket) error {
	names := func(buckets []*Bucket) []string {
		return SegmentNames(slices.DeleteFunc(slices.Clone(buckets), func(b *Bucket) bool { return b == nil })...)
	}
	kept := names(next)
	var writes []kv.Write
	for _, part := range names(old) {
		if !slices.Contains(kept, part) {
			writes = append(writes, put(partKey(id, part), partRecord{Replaced: true}))
		}
	}
	return c.commitInBatches(ctx, writes)
}

// SpareParts sorts the parts that no bucket names by what the catalog knows of them.
type SpareParts struct {
	// Discarded were replaced, or else their build is under way or was abandoned. Only
	// the holder of the view's lease knows that no build is under way.
	Discarded []string
	// Inherited were being built when the catalog was copied or moved to where it is.
	// The original may have gone on to publish them.
	Inherited []string
	// Unrecorded were uploaded by someone else.
	Unrecorded []string
}

// SortSpareParts looks up parts that no bucket of a view names.
func (c *Catalog) SortSpareParts(ctx context.Context, view ID, parts []string) (SpareParts, error) {
	var spare SpareParts
	for _, part := range parts {
		entry, err := c.store.Get(ctx, partKey(view, part))
		if err != nil {
			return spare, err
		}
		if entry.Version == kv.Absent {
			spare.Unrecorded = append(spare.Unrecorded, part)
			continue
		}
		record, err := decode[partRecord](entry)
		switch {
		case err != nil:
			return spare, err
		case record.Replaced || record.Store == c.Home.Store:
			spare.Discarded = append(spare.Discarded, part)
		default:
			spare.Inherited = append(spare.Inherited, part)
		}
	}
	return spare, nil
}

// ForgetParts removes the records of the parts that Pinot no longer has. It spares
// those of uploads since a time, which may yet arrive.
func (c *Catalog) ForgetParts(ctx context.Context, view ID, present map[string]bool, since timerange.Instant) error {
	entries, err := c.store.List(ctx, partsKey(view))
	if err != nil {
		return err
	}
	var writes []kv.Write
	for _, entry := range entries {
		record, err := decode[partRecord](entry)
		if err != nil {
			return err
		}
		if !present[path.Base(entry.Key)] && record.Uploaded < since {
			writes = append(writes, remove(entry.Key))
		}
	}
	return c.commitInBatches(ctx, writes)
}
