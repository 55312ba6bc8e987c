package ddl

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"decant/internal/access/rights/rightstest"
	"decant/internal/ddl/statement"
	"decant/refresh"
)

// newExecutor has the views counts and hidden, and the plain view named over counts.
func newExecutor(t *testing.T) *Executor {
	guard := rightstest.New(t, nil)
	rightstest.AddView(t, guard, "counts", "open")
	rightstest.AddView(t, guard, "hidden", "secret")
	rightstest.AddPlainView(t, guard, "named", "counts")
	refresher := refresh.New(refresh.Config{Client: guard.Client, Catalog: guard.Catalog, Concurrency: 1, Now: time.Now, Log: slog.New(slog.DiscardHandler)})
	_, _ = refresher.Storage.Auditor.Audit(t.Context()) // Changes wait for a first audit, whatever its outcome.
	return &Executor{Client: guard.Client, Catalog: guard.Catalog, Rights: guard, Refresher: refresher, Now: time.Now, Log: refresher.Log}
}

func TestOutcomesOfStatements(t *testing.T) {
	const admin, reader = rightstest.Admin, rightstest.Reader
	x := newExecutor(t)
	for _, test := range []struct {
		user   rightstest.User
		sql    string
		status int
		says   string
	}{
		{reader, "SHOW CREATE MATERIALIZED VIEW counts", http.StatusOK, "SELECT COUNT(*) AS n FROM open"},
		{reader, "SHOW CREATE MATERIALIZED VIEW hidden", http.StatusForbidden, "right to read"},
		{reader, "SHOW CREATE VIEW counts", http.StatusBadRequest, "is a materialized view"},
		{reader, "SHOW CREATE INDEX nothing", http.StatusNotFound, "does not exist"},
		{reader, "DROP VIEW named", http.StatusForbidden, "right on the name named"},
		{reader, "CREATE MATERIALIZED VIEW v AS SELECT a FROM secret", http.StatusForbidden, "right to read"},
		{rightstest.Stranger, "SHOW CREATE VIEW named", http.StatusUnauthorized, "credentials"},
		{admin, "SELECT 1", http.StatusBadRequest, "send queries to /sql"},
		{admin, "CREATE MATERIALIZED VIEW v_OFFLINE AS SELECT n FROM counts", http.StatusBadRequest, "cannot name a view"},
		{admin, "CREATE MATERIALIZED VIEW v AS SELECT a FROM nothing", http.StatusBadRequest, "does not exist"},
		{admin, "CREATE MATERIALIZED VIEW open AS SELECT n FROM counts", http.StatusBadRequest, "a table named open exists"},
		{admin, "CREATE MATERIALIZED VIEW hidden AS SELECT n FROM counts", http.StatusConflict, "already exists"},
		{admin, "CREATE MATERIALIZED VIEW IF NOT EXISTS hidden AS SELECT n FROM counts", http.StatusOK, "nothing was created"},
		{admin, "CREATE OR REPLACE VIEW hidden AS SELECT n FROM counts", http.StatusConflict, "a materialized view named hidden exists"},
		{admin, "ALTER MATERIALIZED VIEW counts SET PROPERTIES ('replication' = '2')", http.StatusBadRequest, "cannot be altered"},
		{admin, "REFRESH MATERIALIZED VIEW counts FROM '2026-02-01' TO '2026-01-01'", http.StatusBadRequest, "FROM must be before TO"},
		{admin, "DROP MATERIALIZED VIEW counts", http.StatusConflict, "read by view named"},
		{admin, "DROP VIEW NAMED", http.StatusOK, "Dropped view named."},
		{admin, "DROP VIEW named", http.StatusNotFound, "does not exist"},
		{admin, "DROP VIEW IF EXISTS named", http.StatusOK, "nothing was dropped"},
	} {
		result, err := x.Run(t.Context(), statement.Request{SQL: test.sql, Caller: test.user.Identity()})
		status, says := statement.StatusOf(err), fmt.Sprint(err)
		if err == nil {
			status, says = result.Status(), result.Rows[0][0].Text()
		}
		if status != test.status || !strings.Contains(says, test.says) {
			t.Errorf("%s, from %s: got %d %q, want %d %q", test.sql, test.user, status, says, test.status, test.says)
		}
	}
}

func TestDryRunsAndGetsChangeNothing(t *testing.T) {
	x := newExecutor(t)
	before := x.Catalog.Snapshot()
	for _, text := range []string{
		"DROP MATERIALIZED VIEW counts CASCADE",
		"ALTER MATERIALIZED VIEW counts SET PROPERTIES ('maxStaleness' = '1m')",
		"ALTER MATERIALIZED VIEW counts PAUSE",
		"REFRESH MATERIALIZED VIEW counts",
	} {
		result, err := x.Run(t.Context(), statement.Request{SQL: text, Caller: rightstest.Admin.Identity(), DryRun: true})
		if err != nil || !strings.HasPrefix(result.Reply.Message, "Would") {
			t.Errorf("a dry run of %s: %+v, %v", text, result, err)
		}
		_, err = x.Run(t.Context(), statement.Request{SQL: text, Caller: rightstest.Admin.Identity(), ReadOnly: true})
		if err == nil || !strings.Contains(err.Error(), "POST") {
			t.Errorf("a GET of %s: %v", text, err)
		}
	}
	counts := x.Catalog.Snapshot().Named("counts")
	if counts != before.Named("counts") || len(counts.Properties) > 0 || counts.Policy.Paused {
		t.Errorf("the view has become %+v", counts)
	}
}

func TestExportWithholdsWhatTheCallerMayNotSee(t *testing.T) {
	definitions, err := newExecutor(t).Export(t.Context(), rightstest.Reader.Identity())
	if err != nil {
		t.Fatal(err)
	}
	statements := definitions.Statements
	if definitions.Withheld != 1 || len(statements) != 2 || !strings.Contains(statements[0], "VIEW counts") || !strings.Contains(statements[1], "VIEW named") {
		t.Errorf("want counts, then the view that reads it, and one withheld: %+v", definitions)
	}
}
