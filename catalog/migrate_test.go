package catalog

import (
	"strings"
	"testing"

	"decant/catalog/kv"
	"decant/internal/pinot"
)

func TestFormat1IsMigrated(t *testing.T) {
	onBothStores(t, func(t *testing.T, store kv.Store) {
		ctx, kept := t.Context(), newView("kept")
		_, err := store.Commit(ctx, put(viewKey(kept.ID), kept),
			kv.Write{Key: headerKey, Value: []byte(`{"format":1,"id":"old"}`)},
			kv.Write{Key: "storage/" + string(kept.ID), Value: []byte(`{"table":"in_use"}`)},
			kv.Write{Key: "storage/gone", Value: []byte(`{"table":"left_over"}`)})
		want(t, err, nil)
		c := open(t, store)
		wantHeader := func(text string) {
			t.Helper()
			if stored, err := store.Get(ctx, headerKey); !strings.Contains(string(stored.Value), text) {
				t.Errorf("the header is %s (%v), want %s", stored.Value, err, text)
			}
		}
		want(t, c.Tidy(ctx), nil)
		wantDropped(t, c, map[ID]pinot.TableName{"gone": "left_over"})
		wantHeader(`"format":1,"id":"old"`)
		want(t, c.Create(ctx, newView("added")), nil)
		wantHeader(`"format":2,"id":"old"`)
	})
}
