package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

// startWithoutPinot runs Decant with its default flags, in front of a controller that is down.
func startWithoutPinot(t *testing.T) *app.App {
	t.Helper()
	config := app.Defaults(unusedAddress(t))
	config.DataDir, config.Listen, config.AdminListen = t.TempDir(), "127.0.0.1:0", "127.0.0.1:0"
	started, err := app.Start(config)
	must(t, err)
	t.Cleanup(started.Close)
	return started
}

func TestTheQueryPortChangesNothingByDefault(t *testing.T) {
	t.Parallel()
	d := startWithoutPinot(t)
	admin, err := url.Parse(d.AdminURL)
	must(t, err)
	for _, statement := range []string{
		"CREATE MATERIALIZED VIEW v AS SELECT k, COUNT(*) AS n FROM t GROUP BY k", "CREATE VIEW v AS SELECT k FROM t",
		"/* a comment */ drop materialized view v", "SET timeoutMs = 1; REFRESH MATERIALIZED VIEW v",
		"ALTER MATERIALIZED VIEW v PAUSE", "CREATE INDEX i ON v (k)", "DROP SINK s",
	} {
		for _, route := range []string{"/query/sql", "/query"} {
			reply, err := answers.Ask(t.Context(), http.DefaultClient, d.QueryURL+route, answers.Query{SQL: statement})
			must(t, err)
			if reply.Status != http.StatusForbidden || !strings.Contains(string(reply.Body), "port "+admin.Port()) {
				t.Errorf("%s at %s: HTTP %d: %s", statement, route, reply.Status, reply.Body)
			}
		}
	}
}
