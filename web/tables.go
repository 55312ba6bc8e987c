package web

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"

	"decant/broker"
	"decant/catalog"
	"decant/internal/access"
	"decant/internal/pinot"
)

// routeTables shows views as tables, and hides the tables that store them.
func (e *endpoint) routeTables(router chi.Router) {
	router.Get("/tables", e.editing(e.listTables))
	router.Get("/mytables", e.editing(e.listTables))
	router.Get("/tables/{name}", e.ofView(func(view *catalog.Entry) any {
		return map[pinot.TableType]pinot.TableConfig{pinot.Offline: view.DeclaredConfig()}
	}))
	schema := e.ofView(func(view *catalog.Entry) any { return view.DeclaredSchema() })
	router.Get("/tables/{name}/schema", schema)
	router.Get("/schemas/{name}", schema)
}

// ofView answers for a view, and forwards a request about anything else.
func (e *endpoint) ofView(describe func(*catalog.Entry) any) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name, err := nameInPath(r)
		if err != nil || e.Catalog.Snapshot().Named(name) == nil {
			e.forward.ServeHTTP(w, r)
		} else if view, err := e.Statements.Find(r.Context(), access.Caller(r.Header), name); err != nil {
			writeFailure(w, err)
		} else {
			broker.WriteJSON(w, http.StatusOK, describe(view))
		}
	}
}

// editing forwards a request, and passes the body of a successful reply through edit.
func (e *endpoint) editing(edit func(r *http.Request, body []byte) ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		broker.Proxy(func(out *http.Request) (*http.Response, error) {
			out.Header.Del("Accept-Encoding")
			response, err := e.Client.ToController(out)
			if err != nil || response.StatusCode != http.StatusOK {
				return response, err
			}
			body, err := io.ReadAll(response.Body)
			_ = response.Body.Close()
			if err == nil {
				body, err = edit(r, body)
			}
			response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			response.Header.Set("Content-Length", strconv.Itoa(len(body)))
			return response, err
		}, e.Log).ServeHTTP(w, r)
	}
}

func (e *endpoint) listTables(r *http.Request, body []byte) ([]byte, error) {
	var listing struct {
		Tables []pinot.TableName `json:"tables"`
	}
	if err := json.Unmarshal(body, &listing); err != nil {
		return nil, err
	}
	listing.Tables = slices.DeleteFunc(listing.Tables, func(name pinot.TableName) bool { return catalog.NamesStorage(string(name)) })
	parameters := r.URL.Query()
	half := pinot.TableType(strings.ToUpper(parameters.Get("type")))
	// The tables are listed even while no broker can say who may see the views.
	views, _ := e.Statements.Visible(r.Context(), access.Caller(r.Header))
	database := strings.TrimPrefix(r.Header.Get(pinot.DatabaseHeader)+".", pinot.DefaultDatabase+".")
	for _, view := range views {
		if view.Name.Database() != strings.TrimSuffix(database, ".") || parameters.Has("taskType") {
			continue
		}
		switch half {
		case "":
			listing.Tables = append(listing.Tables, view.Name)
		case pinot.Offline:
			listing.Tables = append(listing.Tables, view.Name.With(half))
		}
	}
	if !parameters.Has("sortType") && !parameters.Has("sortAsc") {
		slices.Sort(listing.Tables)
	}
	return json.Marshal(listing)
}
