package console

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

func serve(t *testing.T, handler http.HandlerFunc) Config {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Config{Connection: Connection{URL: server.URL}, Out: io.Discard, Status: io.Discard}
}

func TestEveryKindOfFailureStopsTheScript(t *testing.T) {
	for _, test := range []struct {
		status     int
		body, want string
	}{
		{200, `{"exceptions":[{"errorCode":190,"message":"no \u001b table"}]}`, `Pinot error 190: no \u001b table`},
		{200, `{"exceptions":[{"errorCode":180,"message":"denied"}]}`, "--credentials"},
		{200, "ProcessingException(errorCode:150\n\tat org.apache", "ProcessingException(errorCode:150"},
		{200, `{"resultTable":{"rows":[[1]]}}`, "1 cells for 0 columns"},
		{401, `{"code":401,"error":"Unauthorized"}`, "--credentials"},
		{502, "", "HTTP 502: Bad Gateway"},
		{404, "", "takes no SQL"},
	} {
		config := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "second") {
				t.Error("a statement ran after one that failed")
			}
			w.WriteHeader(test.status)
			fmt.Fprint(w, test.body)
		})
		config.In = strings.NewReader("\nfirst; second")
		if err := Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%d %s: got %v, want %s", test.status, test.body, err, test.want)
		}
	}
}

func TestCredentialsAndDatabaseAreSent(t *testing.T) {
	var got http.Header
	config := serve(t, func(w http.ResponseWriter, r *http.Request) {
		got = r.Header
		fmt.Fprint(w, "{}")
	})
	config.Statement, config.Auth, config.Database = "SELECT 1", "ann:secret", "sales"
	if err := Run(t.Context(), config); err != nil || got.Get("Authorization") != "Basic YW5uOnNlY3JldA==" || got.Get("Database") != "sales" {
		t.Errorf("got %v (%v)", got, err)
	}
}

func TestChangesGoToTheAdminPort(t *testing.T) {
	var reached []string
	port := func(name string) string {
		return serve(t, func(w http.ResponseWriter, _ *http.Request) {
			reached = append(reached, name)
			fmt.Fprint(w, "{}")
		}).URL
	}
	client := NewClient(port("query"), nil)
	client.adminURL = port("admin")
	for _, statement := range []string{"SELECT 1", "DROP MATERIALIZED VIEW v", "SHOW MATERIALIZED VIEWS"} {
		if _, err := client.Execute(t.Context(), statement, io.Discard); err != nil {
			t.Fatal(err)
		}
	}
	if got := strings.Join(reached, " "); got != "query admin query" {
		t.Errorf("the statements reached: %s", got)
	}
}

// awaited is a writer that says when it has been given a text.
type awaited struct {
	text string
	seen func()
}

func (a awaited) Write(p []byte) (int, error) {
	if strings.Contains(string(p), a.text) {
		a.seen()
	}
	return len(p), nil
}

func TestProgressShowsWhileRefreshIsHeldUp(t *testing.T) {
	for _, port := range []string{"admin", "query"} {
		shown := make(chan struct{})
		config := serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch body, _ := io.ReadAll(r.Body); {
			case strings.Contains(string(body), "refresh"):
				<-shown
				fmt.Fprint(w, "{}")
			case port == "admin" && r.URL.Path == "/materializedViews":
				fmt.Fprint(w, `{"materializedViews":[{"materializedViewTableName":"v_OFFLINE","progress":{"done":3,"total":8}}]}`)
			case port == "query" && strings.Contains(string(body), "SHOW"):
				fmt.Fprint(w, `{"resultTable":{"dataSchema":{"columnNames":["name","validBuckets","staleBuckets"]},"rows":[["v",3,5]]}}`)
			default:
				http.NotFound(w, r)
			}
		})
		config.Statement, config.Status = "refresh materialized view V", awaited{"3 of 8 buckets built", sync.OnceFunc(func() { close(shown) })}
		if err := Run(t.Context(), config); err != nil {
			t.Errorf("on the %s port: %v", port, err)
		}
	}
}
