package web

import (
	"bytes"
	"cmp"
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
	router.Get("/schemas", e.editing(e.listSchemas))
	router.Get("/tables/{name}", e.ofViewAlone(func(w http.ResponseWriter, _ *http.Request, view *catalog.Entry) {
		broker.WriteJSON(w, http.StatusOK, map[pinot.TableType]pinot.TableConfig{pinot.Offline: view.DeclaredConfig()})
	}))
	schema := e.ofViewAlone(func(w http.ResponseWriter, _ *http.Request, view *catalog.Entry) {
		broker.WriteJSON(w, http.StatusOK, view.DeclaredSchema())
	})
	router.Get("/tables/{name}/schema", schema)
	router.Get("/schemas/{name}", schema)
}

// ofViewAlone forwards the request if a table has since been made under the view's name,
// so that the table can still be managed.
func (e *endpoint) ofViewAlone(serve func(http.ResponseWriter, *http.Request, *catalog.Entry)) http.HandlerFunc {
	ofView := e.ofView(e.forward, serve)
	return func(w http.ResponseWriter, r *http.Request) {
		name, err := nameInPath(r)
		if err == nil && e.Catalog.Snapshot().Named(name) != nil {
			if _, err := e.Client.Configs(r.Context(), name); err == nil {
				e.forward.ServeHTTP(w, r)
				return
			}
		}
		ofView(w, r)
	}
}

// ofView serves a route whose {name} is a view that the caller may see, and leaves
// any other name to otherwise.
func (e *endpoint) ofView(otherwise http.Handler, serve func(http.ResponseWriter, *http.Request, *catalog.Entry)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name, err := nameInPath(r)
		if err != nil || e.Catalog.Snapshot().Named(name) == nil {
			otherwise.ServeHTTP(w, r)
			return
		}
		view, err := e.Rights.Of(access.Caller(r.Header)).Find(r.Context(), name)
		if err != nil {
			writeFailure(w, err)
			return
		}
		serve(w, r, view)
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
			response.Body = io.NopCloser(bytes.NewReader(body))
			response.ContentLength = int64(len(body))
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
	listing.Tables = withoutStorage(listing.Tables)
	parameters := r.URL.Query()
	half := pinot.TableType(strings.ToUpper(parameters.Get("type")))
	for _, view := range e.visible(r) {
		switch {
		case parameters.Has("taskType"):
		case half == "":
			listing.Tables = append(listing.Tables, view.Name)
		case half == pinot.Offline:
			listing.Tables = append(listing.Tables, view.Name.With(half))
		}
	}
	if !parameters.Has("sortType") && !parameters.Has("sortAsc") {
		slices.Sort(listing.Tables)
	}
	return json.Marshal(listing)
}

func (e *endpoint) listSchemas(r *http.Request, body []byte) ([]byte, error) {
	var names []pinot.TableName
	if err := json.Unmarshal(body, &names); err != nil {
		return nil, err
	}
	names = withoutStorage(names)
	for _, view := range e.visible(r) {
		names = append(names, view.Name)
	}
	return json.Marshal(names)
}

func withoutStorage(names []pinot.TableName) []pinot.TableName {
	return slices.DeleteFunc(names, func(name pinot.TableName) bool { return catalog.NamesStorage(string(name)) })
}

// visible lists the caller's views in the request's database. It gives none while no
// broker can say who may see them, so that tables are still listed.
func (e *endpoint) visible(r *http.Request) []*catalog.Entry {
	views, _ := e.Rights.Of(access.Caller(r.Header)).Views(r.Context())
	database := cmp.Or(r.Header.Get(pinot.DatabaseHeader), pinot.DefaultDatabase)
	return slices.DeleteFunc(views, func(view *catalog.Entry) bool {
		return cmp.Or(view.Name.Database(), pinot.DefaultDatabase) != database
	})
}
