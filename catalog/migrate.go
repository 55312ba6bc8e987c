package catalog

import (
	"context"
	"encoding/json"

	"decant/catalog/kv"
	"decant/internal/pinot"
)

// This file is the only code that knows what earlier releases wrote. Reading writes
// nothing, so a catalog that cannot be written still opens.

// raiseFormat gives the write that goes with the first change to an earlier release's
// catalog. That release then stops, where it would misread the parts that this one builds.
func (c *Catalog) raiseFormat() []kv.Write {
	if c.storedFormat >= format {
		return nil
	}
	return []kv.Write{put(headerKey, header{Format: format, ID: c.ID()})}
}

// migrate rewrites the records of format 1. It does nothing once they are gone.
func (c *Catalog) migrate(ctx context.Context) error {
	// Format 1 noted each view's table under storage/<id>, and took a note with no view for a drop.
	notes, err := c.store.List(ctx, "storage")
	if err != nil || len(notes) == 0 {
		return err
	}
	// A view is stored before its note, so the views are read last.
	if err := c.Sync(ctx); err != nil {
		return err
	}
	var writes []kv.Write
	for _, note := range notes {
		if c.Snapshot().View(idOf(note)) == nil {
			writes = append(writes, kv.Write{Key: droppedKey(idOf(note)), Value: note.Value, Expect: kv.Any})
		}
		writes = append(writes, remove(note.Key))
	}
	return c.commitInBatches(ctx, writes)
}

// decodeView reads a view of any format. Format 1 kept some fields in an object of their own.
func decodeView(record kv.Entry) (*View, error) {
	var stored struct {
		View
		General *struct {
			Inputs            []pinot.TableName
			MultiStage, Nulls bool
			Outputs           []Column
			Alias, Why        string
		}
	}
	if err := json.Unmarshal(record.Value, &stored); err != nil {
		return nil, damaged(record, err)
	}
	view := stored.View
	old := stored.General
	if old != nil {
		view.WholeInputs = old.Inputs
		view.Outputs = old.Outputs
		view.MultiStage = old.MultiStage
		view.Nulls = old.Nulls
		view.BaseAlias = old.Alias
		view.Division = old.Why
	}
	return &view, nil
}
