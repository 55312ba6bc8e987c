package rewrite_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"decant/catalog"
	"decant/catalog/kv"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/sql"
	"decant/rewrite"
)

// plainViews makes a catalog of plain views from their statements.
func plainViews(t *testing.T, statements ...string) *catalog.Snapshot {
	t.Helper()
	store, err := kv.OpenBolt(filepath.Join(t.TempDir(), "catalog.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	views := catalog.New(store)
	if err := views.Sync(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, statement := range statements {
		script, err := sql.Parse(statement)
		if err != nil {
			t.Fatal(err)
		}
		create := script.Statement.(*sql.CreateView)
		view := &catalog.View{
			ID: catalog.NewID(), Name: pinot.TableName(create.Name.Name.Text), Plain: true, Query: create.QueryText,
			MultiStage: true,
		}
		for _, column := range create.Columns {
			view.Columns = append(view.Columns, catalog.Column{Name: column.Name.Text, Expr: catalog.Expr{Expr: sql.Col(column.Name.Text)}})
		}
		if err := views.Create(t.Context(), view); err != nil {
			t.Fatal(err)
		}
	}
	return views.Snapshot()
}

func readByName(ctx context.Context, t *testing.T, snapshot *catalog.Snapshot, text string) (*plan.Delegate, error) {
	t.Helper()
	script, err := sql.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	request := rewrite.Request{Options: rewrite.ReadOptions(script.Options, "", false)}
	return rewrite.ReadByName(ctx, script, request, snapshot, snapshot.Plain)
}

func TestPlainViewsAreWrittenOutWhereverTheyAreNamed(t *testing.T) {
	snapshot := plainViews(t,
		"CREATE VIEW v AS SELECT a FROM t -- a comment",
		"CREATE VIEW named (b) AS SELECT a FROM v",
		"CREATE VIEW looks AS SELECT lookUp('dim', 'name', 'id', a) AS name FROM t")
	const v = "(SELECT a FROM t) AS v"
	for query, want := range map[string]string{
		"SELECT v.a FROM v JOIN u ON u.a IN (TABLE v)":  "SELECT v.a FROM " + v + " JOIN u ON u.a IN (SELECT * FROM " + v + ") reads [t u]",
		"SELECT c FROM named x (c)":                     `SELECT c FROM (SELECT * FROM (SELECT a FROM ` + v + `) AS "named" ("b")) AS x (c) reads [t]`,
		"WITH v AS (SELECT a FROM v) SELECT 'v' FROM v": "WITH v AS (SELECT a FROM " + v + ") SELECT 'v' FROM v reads [t]",
		"EXPLAIN PLAN FOR SELECT a FROM v OPTION(a=b)":  "SET a = 'b'; EXPLAIN PLAN FOR SELECT a FROM " + v + " reads [t]",
		"SELECT 1 FROM looks":                           "SELECT 1 FROM (SELECT lookUp('dim', 'name', 'id', a) AS name FROM t) AS looks reads [t] and elsewhere",
		`SELECT "LOOK_UP" /**/ (x, 1) FROM v`:           `SELECT "LOOK_UP"(x, 1) FROM ` + v + " reads [t] and elsewhere",
		"SELECT 'lookUp(' FROM v":                       "SELECT 'lookUp(' FROM " + v + " reads [t]",
		"WITH T AS (SELECT 1) SELECT b FROM named":      "view named reads t, which WITH hides here; give the WITH query another name",
	} {
		read, err := readByName(t.Context(), t, snapshot, query)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(strings.TrimPrefix(read.SQL, "SET useMultistageEngine = 'true'; "), " reads ", read.Tables)
		}
		if err == nil && read.ReadsElsewhere {
			got += " and elsewhere"
		}
		if got != want {
			t.Errorf("%s\ngot  %s\nwant %s", query, got, want)
		}
	}
}

func TestAnExpansionPastTheLimitIsRefusedUnwritten(t *testing.T) {
	statements := []string{"CREATE VIEW v0 AS SELECT a FROM t"}
	for i := range 24 {
		statements = append(statements, fmt.Sprintf("CREATE VIEW v%d AS SELECT a FROM v%d UNION ALL SELECT a FROM v%[2]d", i+1, i))
	}
	snapshot := plainViews(t, statements...)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := readByName(t.Context(), t, snapshot, "SELECT a FROM v24")
	runtime.ReadMemStats(&after)
	if err == nil || !strings.Contains(err.Error(), "longer than") {
		t.Errorf("got the error %v, want one about the length", err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
		t.Errorf("the refusal took %d bytes of memory, as if the text had been written", allocated)
	}

	read, err := readByName(t.Context(), t, snapshot, "SELECT a FROM v10")
	if got := strings.Count(read.SQL, "FROM t"); err != nil || got != 1<<10 {
		t.Errorf("below the limit, the table is read %d times (%v), want %d", got, err, 1<<10)
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := readByName(cancelled, t, snapshot, "SELECT a FROM v10"); !errors.Is(err, context.Canceled) {
		t.Errorf("after the caller has left, got the error %v", err)
	}
}
