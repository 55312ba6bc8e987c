package catalog

import (
	"context"

	"decant/catalog/kv"
)

// A stacked view or a sink may read an edition for longer than its parts' grace period. The
// catalog shows each such read under a name of its own, so that those parts can be kept.

func readKey(sink ID) string { return "reads/" + string(sink) }

// BeginRead records that a sink has begun to read an edition. That ends its earlier read.
func (c *Catalog) BeginRead(ctx context.Context, sink ID) error {
	_, err := c.store.Commit(ctx, kv.Write{Key: readKey(sink), Value: newReadName(), Expect: kv.Any})
	return err
}

// EndRead records that a sink reads no edition.
func (c *Catalog) EndRead(ctx context.Context, sink ID) error {
	_, err := c.store.Commit(ctx, remove(readKey(sink)))
	return err
}

func newReadName() []byte { return []byte(`{"read":"` + NewID() + `"}`) }

// Reads names the reads of a view that are under way, or that a crash has left. A stacked view's lasts as long as its lease.
func (c *Catalog) Reads(ctx context.Context, view ID) (names []string, err error) {
	snapshot := c.Snapshot()
	var keys []string
	for _, stacked := range snapshot.StackedOn(view) {
		keys = append(keys, leaseKey(stacked.ID))
	}
	if entry := snapshot.View(view); entry != nil {
		for _, sink := range entry.Sinks {
			keys = append(keys, readKey(sink.ID))
		}
	}
	for _, key := range keys {
		read, err := c.store.Get(ctx, key)
		if err != nil {
			return nil, err
		}
		if read.Version != kv.Absent {
			names = append(names, string(read.Value))
		}
	}
	return names, nil
}
