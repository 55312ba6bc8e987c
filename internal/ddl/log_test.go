package ddl

import (
	"encoding/base64"
	"log/slog"
	"strings"
	"testing"

	"decant/internal/access/rights/rightstest"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
)

func TestChangesAreLoggedWithTheirSenderAndNoSecret(t *testing.T) {
	basic := func(login string) pinot.Identity {
		return pinot.Identity{"Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte(login))}}
	}
	x := newExecutor(t)
	for _, test := range []struct {
		request statement.Request
		want    string
	}{
		{
			statement.Request{SQL: "SET key = 'hunter2'; ALTER MATERIALIZED VIEW counts PAUSE", Caller: rightstest.Admin.Identity()},
			`msg="ran a statement" user=(token) from=10.0.0.7:4242 statement="ALTER MATERIALIZED VIEW counts PAUSE" result="Altered materialized view counts."`,
		},
		{
			statement.Request{SQL: "DROP VIEW named", Caller: basic("ann:hunter2")},
			`msg="a statement failed" user=ann from=10.0.0.7:4242 statement="DROP VIEW named" refusal=forbidden`,
		},
		{
			statement.Request{SQL: "CREATE SINK s FROM counts INTO ICEBERG (CATALOG 'https://ann:hunter2@lake', TABLE 'a.b')", Caller: basic("hunter2:")},
			`user=(token) from=10.0.0.7:4242 statement="CREATE SINK s"`,
		},
		{statement.Request{SQL: "DROP VIEW named"}, "user=(anonymous)"},
		{statement.Request{SQL: "DROP VIEW named", Caller: rightstest.Admin.Identity(), DryRun: true}, ""},
		{statement.Request{SQL: "SHOW CREATE VIEW named", Caller: rightstest.Admin.Identity()}, ""},
	} {
		var log strings.Builder
		x.Log = slog.New(slog.NewTextHandler(&log, nil))
		test.request.From = "10.0.0.7:4242"
		_, _ = x.Run(t.Context(), test.request) // the log has the outcome
		if got := log.String(); !strings.Contains(got, test.want) || (got == "") != (test.want == "") || strings.Contains(got, "hunter2") {
			t.Errorf("%s logs %q, want %q", test.request.SQL, got, test.want)
		}
	}
}
