// Package rightstest gives tests a Guard over an empty catalog and a small imitation of Pinot.
package rightstest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"decant/catalog"
	"decant/catalog/kv"
	"decant/internal/access"
	"decant/internal/access/rights"
	"decant/internal/aggregate"
	"decant/internal/pinot"
)

// User is a caller whom the imitation knows. Its tables are "open", "secret" and "empty".
type User string

// The users.
const (
	Admin    User = "admin"    // may read and change everything
	Reader   User = "reader"   // may read all but "secret", and change nothing
	Filtered User = "filtered" // reads every table through a row filter
	Stranger User = "stranger" // has credentials that Pinot refuses
)

// Identity is what the user's requests carry.
func (u User) Identity() pinot.Identity { return pinot.Identity{"Authorization": {string(u)}} }

// New makes a Guard. The imitation leaves the routes that it lacks to others, which may be nil.
func New(t *testing.T, others *http.ServeMux) *rights.Guard {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /query/sql", admit)
	mux.HandleFunc("GET /auth/verify", func(w http.ResponseWriter, r *http.Request) { _ = json.NewEncoder(w).Encode(userOf(r) == Admin) })
	mux.HandleFunc("PUT /tables/{name}", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	mux.HandleFunc("GET /tables", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"tables":["open","secret","empty","decant_mv_v_0123456789ab"]}`)
	})
	if others != nil {
		mux.Handle("/", others)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	address := &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
	client := pinot.NewClient(pinot.Config{Controller: address, Brokers: []*url.URL{address}})

	store, err := kv.OpenBolt(filepath.Join(t.TempDir(), "catalog.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	guard := &rights.Guard{Client: client, Catalog: catalog.New(store), Access: access.NewChecker(client, time.Now)}
	t.Cleanup(guard.Access.Close)
	if err := guard.Catalog.Sync(t.Context()); err != nil {
		t.Fatal(err)
	}
	return guard
}

func userOf(r *http.Request) User { return User(r.Header.Get("Authorization")) }

// admit answers the query by which Decant checks the right to read a table.
func admit(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	reply := `{"numServersQueried":1,"numServersResponded":1}`
	switch {
	case userOf(r) == Stranger:
		w.WriteHeader(http.StatusUnauthorized)
	case userOf(r) == Reader && strings.Contains(string(body), "secret"):
		reply = `{"exceptions":[{"errorCode":180,"message":"AccessDenied"}]}`
	case strings.Contains(string(body), "empty"):
		reply = `{"numServersQueried":0}`
	case userOf(r) == Filtered:
		reply = `{"numServersQueried":1,"numServersResponded":1,"rlsFiltersApplied":true}`
	}
	_, _ = io.WriteString(w, reply)
}

// AddView puts into a Guard's catalog a view that counts the rows of a table.
func AddView(t *testing.T, guard *rights.Guard, name, table pinot.TableName) *catalog.View {
	t.Helper()
	view := &catalog.View{
		Name: name, Base: table, Query: "SELECT COUNT(*) AS n FROM " + string(table),
		States: []catalog.State{{Kind: aggregate.Rows, Columns: []string{"n"}}},
	}
	view.Storage.Schema.Metrics = []pinot.Field{{Name: "n", Type: pinot.Long}, {Name: catalog.MarkerColumn, Type: pinot.Int}}
	return add(t, guard, view)
}

// AddPlainView puts into a Guard's catalog a plain view of a table or a view.
func AddPlainView(t *testing.T, guard *rights.Guard, name, input pinot.TableName) *catalog.View {
	t.Helper()
	return add(t, guard, &catalog.View{Name: name, Plain: true, Query: "SELECT * FROM " + string(input), WholeInputs: []pinot.TableName{input}})
}

func add(t *testing.T, guard *rights.Guard, view *catalog.View) *catalog.View {
	t.Helper()
	view.ID = catalog.NewID()
	view.Properties = map[string]string{}
	if !view.Plain {
		view.Storage.Table = catalog.StorageName(view.Name, view.ID)
	}
	if err := guard.Catalog.Create(t.Context(), view); err != nil {
		t.Fatal(err)
	}
	return view
}
