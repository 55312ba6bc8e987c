package web

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"decant/broker"
	"decant/internal/access/rights/rightstest"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/refusal"
)

// echo is a Runner that says what it was asked, and refuses to drop anything.
type echo struct{}

func (echo) Run(_ context.Context, request statement.Request) (*statement.Result, error) {
	if strings.HasPrefix(request.SQL, "DROP") {
		return nil, refusal.Conflict.Errorf("will not run %s", request.SQL)
	}
	message := fmt.Sprint(request.SQL, " ", request.DryRun, " ", request.Caller["Authorization"])
	return &statement.Result{Created: true, Reply: statement.Reply{Message: message}}, nil
}

func (echo) Export(context.Context, pinot.Identity) (*statement.Definitions, error) { return nil, nil }

func TestRoutes(t *testing.T) {
	controller := http.NewServeMux()
	guard := rightstest.New(t, controller)
	counts := rightstest.AddView(t, guard, "counts", "open")
	hidden := rightstest.AddView(t, guard, "hidden", "secret")
	const brokers = `[{"instanceName":"Broker_a_1","host":"a","port":1},{"instanceName":"Broker_b_2","host":"b","port":2}]`
	for route, reply := range map[string]string{
		"GET /schemas":           fmt.Sprintf(`["open","%s"]`, counts.Storage.Table),
		"GET /schemas/open":      `{"schemaName":"open"}`,
		"GET /brokers/tenants":   `{"DefaultTenant":["Broker_a_1","Broker_b_2"]}`,
		"GET /v2/brokers/tables": fmt.Sprintf(`{"%s":%s,"%s":%[2]s}`, counts.Storage.Table, brokers, hidden.Storage.Table),
	} {
		controller.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) })
	}
	log := slog.New(slog.DiscardHandler)
	routes := Routes(Config{
		Client: guard.Client, Catalog: guard.Catalog, Rights: guard, Statements: echo{}, Advertise: Address{Port: 8100}, Log: log,
		Queries: broker.New(broker.Config{Client: guard.Client, Catalog: guard.Catalog, Access: guard.Access, Log: log}),
	}, func(http.ResponseWriter, *http.Request) {})

	const admin, reader = rightstest.Admin, rightstest.Reader
	for _, test := range []struct {
		user          rightstest.User
		request, body string
		status        int
		reply         string
	}{
		{admin, "GET /tables", "", 200, `{"tables":["counts","empty","hidden","open","secret"]}`},
		{reader, "GET /tables", "", 200, `{"tables":["counts","empty","open","secret"]}`},
		{reader, "GET /schemas", "", 200, `["open","counts"]`},
		{reader, "GET /schemas/open", "", 200, `{"schemaName":"open"}`},
		{reader, "GET /schemas/counts", "", 200, `"metricFieldSpecs":[{"name":"n","dataType":"LONG"}]`},
		{reader, "GET /schemas/hidden", "", 403, "right to read"},
		{reader, "GET /brokers/tenants", "", 200, `{"DefaultTenant":["Broker_example.com_8100"]}`},
		{reader, "GET /v2/brokers/tables", "", 200, `{"counts":[{"host":"example.com","instanceName":"Broker_example.com_8100","port":8100}]}`},
		{reader, "GET /materializedViews/counts", "", 404, "ends in _OFFLINE"},
		{reader, "GET /materializedViews/hidden_OFFLINE", "", 403, "right to read"},
		{admin, "DELETE /materializedViews/counts_OFFLINE", "", 409, "will not run DROP MATERIALIZED VIEW"},
		{admin, "POST /sql/ddl?dryRun=true", "\ufeff" + `{"sql":"SHOW VIEWS"}`, 201, "SHOW VIEWS true [admin]"},
		{admin, "POST /sql/ddl", "SHOW VIEWS", 400, "must be JSON"},
	} {
		method, target, _ := strings.Cut(test.request, " ")
		request := httptest.NewRequestWithContext(t.Context(), method, target, strings.NewReader(test.body))
		request.Header = http.Header(test.user.Identity())
		got := httptest.NewRecorder()
		routes.ServeHTTP(got, request)
		if got.Code != test.status || !strings.Contains(got.Body.String(), test.reply) {
			t.Errorf("%s, from %s: got %d %s, want %d %s", test.request, test.user, got.Code, got.Body, test.status, test.reply)
		}
	}
}
