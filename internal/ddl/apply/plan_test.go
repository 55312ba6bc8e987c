package apply

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"decant/catalog"
	"decant/internal/access/rights/rightstest"
	"decant/internal/ddl"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/refresh"
)

func sourcesOf(statements ...string) (sources []Source) {
	for i, text := range statements {
		sources = append(sources, Source{SQL: text, File: "f.sql", Line: 10 * (i + 1)})
	}
	return sources
}

func TestViewsComeAfterThoseThatTheyRead(t *testing.T) {
	wanted, err := read(sourcesOf(
		"CREATE VIEW top AS SELECT * FROM Left_OFFLINE JOIN db.right1 ON a = b",
		"CREATE VIEW alone AS WITH top AS (SELECT a FROM t) SELECT a FROM top",
		"CREATE VIEW right1 AS SELECT b FROM t WHERE b IN (SELECT a FROM \"left\")",
		`CREATE MATERIALIZED VIEW IF NOT EXISTS "left" AS SELECT a FROM t`,
	), "db")
	if err != nil {
		t.Fatal(err)
	}
	var names []pinot.TableName
	for _, view := range wanted.views {
		names = append(names, view.name)
	}
	if got, want := fmt.Sprint(names), "[db.left db.right1 db.top db.alone]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	const a = "CREATE VIEW a AS SELECT x FROM b"
	for want, statements := range map[string][]string{
		"there is no statement":                                    nil,
		"f.sql:22: expected a column":                              {a, "CREATE VIEW b AS\nSELECT x,\nFROM t"},
		"f.sql:20: only CREATE statements":                         {a, "DROP VIEW b"},
		"f.sql:20: view A has such a statement at f.sql:10":        {a, "CREATE VIEW A AS SELECT x FROM t"},
		"f.sql:20: index I has such a statement at f.sql:10":       {"CREATE INDEX i ON a (x)", "CREATE INDEX I ON b (y)"},
		"f.sql:10: a view cannot read itself, but a reads b reads": {a, "CREATE VIEW b AS SELECT x FROM a"},
		"f.sql:10: no statement defines materialized view a":       {"ALTER MATERIALIZED VIEW a PAUSE"},
	} {
		if _, err := read(sourcesOf(statements...), ""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", statements, err, want)
		}
	}
}

func TestWhatPruneLeavesAlone(t *testing.T) {
	guard := rightstest.New(t, nil)
	rightstest.AddView(t, guard, "counts", "open")
	rightstest.AddPlainView(t, guard, "named", "counts")
	rightstest.AddView(t, guard, "hidden", "secret")
	rightstest.AddView(t, guard, "elsewhere.counts", "open")
	made := *rightstest.AddView(t, guard, "model", "open")
	if err := guard.Catalog.Drop(t.Context(), made.ID); err != nil {
		t.Fatal(err)
	}
	made.ID, made.Name, made.Properties = catalog.NewID(), "made", map[string]string{catalog.AutomaticProperty: "true"}
	if err := guard.Catalog.Create(t.Context(), &made); err != nil {
		t.Fatal(err)
	}
	refresher := refresh.New(refresh.Config{Client: guard.Client, Catalog: guard.Catalog, Concurrency: 1, Now: time.Now, Log: slog.New(slog.DiscardHandler)})
	surplusOf := func(user rightstest.User, definition string) string {
		wanted, err := read(sourcesOf(definition), "")
		if err != nil {
			t.Fatal(err)
		}
		g := &planning{
			Planner: &Planner{Statements: &ddl.Executor{Refresher: refresher}}, Request: Request{Prune: true},
			sender: statement.Request{Caller: user.Identity()}, caller: guard.Of(user.Identity()), snapshot: guard.Catalog.Snapshot(), wanted: wanted,
		}
		if err := g.findSurplus(t.Context()); err != nil {
			return err.Error()
		}
		var names []pinot.TableName
		for _, view := range g.surplus.views {
			names = append(names, view.Name)
		}
		return fmt.Sprint(names)
	}
	for _, test := range []struct {
		user             rightstest.User
		definition, want string
	}{
		{rightstest.Admin, "CREATE VIEW v AS SELECT a FROM open", "[named hidden counts]"},
		{rightstest.Reader, "CREATE VIEW v AS SELECT a FROM open", "[named counts]"},
		{rightstest.Admin, "CREATE VIEW elsewhere.v AS SELECT a FROM open", "[elsewhere.counts]"},
		{rightstest.Admin, "CREATE VIEW NAMED AS SELECT n FROM counts", "f.sql:10: view NAMED: it needs view counts, which no statement defines and --prune would drop; define that too"},
	} {
		if got := surplusOf(test.user, test.definition); got != test.want {
			t.Errorf("%s, from %s: got %s, want %s", test.definition, test.user, got, test.want)
		}
	}
}
