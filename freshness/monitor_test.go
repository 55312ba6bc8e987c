package freshness

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"decant/catalog"
	"decant/catalog/kv"
	"decant/internal/pinot"
)

func TestAViewIsUncheckedOnceAnyOfItsTablesIs(t *testing.T) {
	store, err := kv.OpenBolt(filepath.Join(t.TempDir(), "catalog.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	views := catalog.New(store)
	for _, view := range []*catalog.View{
		{ID: "joined", Name: "joined", Base: "orders", WholeInputs: []pinot.TableName{"orders", "promos"}},
		{ID: "stacked", Name: "stacked", Base: "orders", WholeInputs: []pinot.TableName{"joined"}},
	} {
		if err := views.Create(t.Context(), view); err != nil {
			t.Fatal(err)
		}
	}
	now := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	m := NewMonitor(Config{Catalog: views, Now: func() time.Time { return now }})
	check := func(name pinot.TableName) {
		m.watch(name).record(&scanned{began: now, inventory: &Inventory{Table: &pinot.Table{Name: name}}})
	}
	expect := func(problem string) {
		t.Helper()
		for _, view := range views.Snapshot().Views {
			got := fmt.Sprint(m.Status(view).Problem)
			if !strings.Contains(got, problem) {
				t.Errorf("view %s has the problem %s, want %s", view.Name, got, problem)
			}
		}
	}
	check("orders")
	check("promos")
	expect("<nil>")
	now = now.Add(MaxAge + time.Second)
	check("orders")
	expect("table promos has not been checked")
	check("promos")
	expect("<nil>")
}
