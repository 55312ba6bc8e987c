package recovery

import (
	"maps"
	"path/filepath"
	"testing"

	"decant/catalog"
	"decant/catalog/kv"
	"decant/internal/define"
	"decant/internal/sql"
	"decant/internal/storage"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// catalogWith gives a new catalog that has one view.
func catalogWith(t *testing.T, view *catalog.View) *catalog.Catalog {
	t.Helper()
	store, err := kv.OpenBolt(filepath.Join(t.TempDir(), "catalog.db"))
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	c := catalog.New(store)
	must(t, c.Create(t.Context(), view))
	return c
}

// defined gives a view as a CREATE with some properties leaves it.
func defined(t *testing.T, properties ...sql.Property) *catalog.View {
	t.Helper()
	view := &catalog.View{ID: catalog.NewID(), Name: "Daily", Base: "t", Query: "SELECT COUNT(*) AS n FROM t", Properties: map[string]string{}}
	must(t, define.AlterProperties(view, properties))
	view.Storage.Config.Metadata.Custom = map[string]string{catalog.DDLSetting: define.Statement(view)}
	return view
}

func TestWhatAlterSetOutlastsARecoveryAndTheNextDefinition(t *testing.T) {
	lost := defined(t, sql.Property{Key: "maxStaleness", Value: "1m"}, sql.Property{Key: "maxTasksPerBatch", Value: "3"})
	must(t, define.AlterProperties(lost, []sql.Property{{Key: "maxStaleness", Value: "1h"}, {Key: "rewriteEnabled", Value: "false"}}))
	labeler := &Labeler{Catalog: catalogWith(t, lost)}
	label := catalog.ReadLabel(labeler.plan(labeler.Catalog.Snapshot(), nil)[0].settings)

	creates, _, altered, err := readLabels([]storage.Table{{Label: label}})
	must(t, err)
	created := defined(t, creates[0].(*sql.CreateView).Properties...)
	r := &Recovery{Catalog: catalogWith(t, created)}
	must(t, r.markAltered(t.Context(), altered))
	restored := r.Catalog.Snapshot().View(created.ID).View
	if !maps.Equal(restored.Properties, lost.Properties) {
		t.Errorf("the restored view has %v, want %v", restored.Properties, lost.Properties)
	}
	if got, want := define.Altered(restored), define.Altered(lost); !maps.Equal(got, want) {
		t.Errorf("its next label says that ALTER changed %v, want %v", got, want)
	}

	// What only the old definition set goes with it.
	next := defined(t)
	must(t, define.KeepSwitches(next, restored))
	if want := map[string]string{"maxStaleness": "1h", "rewriteEnabled": "false"}; !maps.Equal(next.Properties, want) {
		t.Errorf("a definition with no properties leaves %v, want %v", next.Properties, want)
	}
}
