package catalog

import (
	"maps"
	"reflect"
	"testing"

	"decant/catalog/kv"
	"decant/internal/pinot"
)

func TestOnlyRecordedPartsAreDiscarded(t *testing.T) {
	onBothStores(t, func(t *testing.T, store kv.Store) {
		ctx, c := t.Context(), open(t, store)
		view, lease := leased(t, c)
		want(t, lease.Publish(ctx, newBucket(0, 1)), nil)
		want(t, lease.Withdraw(ctx, week(0)), nil)
		unpublished, err := c.RecordUpload(ctx, view.ID, "label", 100)
		want(t, err, nil)
		expect := func(c *Catalog, wanted SpareParts) {
			t.Helper()
			got, err := c.SortSpareParts(ctx, view.ID, []string{"part", unpublished, "theirs"})
			if err != nil || !reflect.DeepEqual(got, wanted) {
				t.Errorf("got %+v (%v), want %+v", got, err, wanted)
			}
		}
		expect(open(t, store), SpareParts{Discarded: []string{"part", unpublished}, Unrecorded: []string{"theirs"}})
		copied := open(t, store)
		copied.Home.Store = "/backup/catalog.db"
		expect(copied, SpareParts{Discarded: []string{"part"}, Inherited: []string{unpublished}, Unrecorded: []string{"theirs"}})

		want(t, c.ForgetParts(ctx, view.ID, map[string]bool{"part": true}, 100), nil)
		expect(c, SpareParts{Discarded: []string{"part", unpublished}, Unrecorded: []string{"theirs"}})
		want(t, c.ForgetParts(ctx, view.ID, nil, 101), nil)
		expect(c, SpareParts{Unrecorded: []string{"part", unpublished, "theirs"}})
	})
}

func wantDropped(t *testing.T, c *Catalog, tables map[ID]pinot.TableName) {
	t.Helper()
	got, err := c.Dropped(t.Context())
	if err != nil || !maps.Equal(got, tables) {
		t.Errorf("the dropped tables are %v (%v), want %v", got, err, tables)
	}
}

func TestDroppingAndReplacingRecordTheTable(t *testing.T) {
	onBothStores(t, func(t *testing.T, store kv.Store) {
		ctx, c := t.Context(), open(t, store)
		create := func(replaces ID) *View {
			view := newView("daily")
			view.Replaces, view.Storage.Table = replaces, StorageName(view.Name, view.ID)
			want(t, c.Create(ctx, view), nil)
			return view
		}
		first := create("")
		second := create(first.ID)
		wantDropped(t, c, nil)
		want(t, c.Swap(ctx, second.ID), nil)
		wantDropped(t, c, map[ID]pinot.TableName{first.ID: first.Storage.Table})
		want(t, c.RecordDeleted(ctx, first.ID), nil)
		third := create(second.ID)
		want(t, c.Drop(ctx, second.ID), nil)
		wantDropped(t, c, map[ID]pinot.TableName{second.ID: second.Storage.Table, third.ID: third.Storage.Table})
		if deleted, err := c.Deleted(ctx); err != nil || !reflect.DeepEqual(deleted, []ID{first.ID}) {
			t.Errorf("the deleted views are %v (%v), want %s", deleted, err, first.ID)
		}
	})
}
