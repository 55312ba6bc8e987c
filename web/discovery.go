package web

import (
	"bytes"
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"

	"decant/catalog"
	"decant/internal/access"
	"decant/internal/pinot"
)

// Address is where clients reach the query endpoint. Without a Host, it is the
// host by which they reached this one.
type Address struct {
	Host string
	Port int
}

func (a Address) seenBy(r *http.Request) Address {
	if a.Host == "" {
		a.Host = r.Host
		if host, _, err := net.SplitHostPort(r.Host); err == nil {
			a.Host = host
		}
	}
	return a
}

func (a Address) instance() string { return brokerPrefix + a.Host + "_" + strconv.Itoa(a.Port) }

const brokerPrefix = "Broker_"

// routeDiscovery names Decant wherever the controller lists brokers, so that clients
// which discover them do not go around it.
func (e *endpoint) routeDiscovery(router chi.Router) {
	for _, path := range []string{"/v2/brokers/tables", "/brokers/tables", "/tables/livebrokers"} {
		router.Get(path, e.editing(e.nameDecant(true)))
	}
	for _, path := range []string{"/v2/brokers", "/brokers", "/v2/brokers/tenants", "/brokers/tenants", "/v2/brokers/tenants/{tenant}", "/brokers/tenants/{tenant}"} {
		router.Get(path, e.editing(e.nameDecant(false)))
	}
	for _, path := range []string{"/v2/brokers/tables/{name}", "/brokers/tables/{name}", "/tables/{name}/livebrokers", "/tables/{name}/instances"} {
		router.Get(path, e.asBaseTable(path, e.editing(e.nameDecant(false))))
	}
}

// asBaseTable asks about a view's base table in its place.
func (e *endpoint) asBaseTable(path string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name, _ := nameInPath(r)
		if view := e.Catalog.Snapshot().Named(name); view != nil {
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = strings.Replace(path, "{name}", string(view.Base), 1), ""
		}
		next(w, r)
	}
}

func (e *endpoint) nameDecant(byTable bool) func(*http.Request, []byte) ([]byte, error) {
	return func(r *http.Request, body []byte) ([]byte, error) {
		var document any
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		if err := decoder.Decode(&document); err != nil {
			return nil, err
		}
		document = replaceBrokers(document, e.Advertise.seenBy(r))
		if tables, ok := document.(map[string]any); ok && byTable {
			e.addViews(r, tables)
		}
		return json.Marshal(document)
	}
}

// replaceBrokers turns every list of brokers in a JSON document into a list of one.
// Brokers are listed by instance name, or as objects that have it.
func replaceBrokers(document any, decant Address) any {
	switch node := document.(type) {
	case map[string]any:
		for key, value := range node {
			node[key] = replaceBrokers(value, decant)
		}
	case []any:
		for i, item := range node {
			object, _ := item.(map[string]any)
			if name, ok := item.(string); ok && strings.HasPrefix(name, brokerPrefix) {
				return []any{decant.instance()}
			} else if object["instanceName"] != nil && object["port"] != nil {
				return []any{map[string]any{"instanceName": decant.instance(), "host": decant.Host, "port": decant.Port}}
			}
			node[i] = replaceBrokers(item, decant)
		}
	}
	return document
}

// addViews lists each view where its storage table was.
func (e *endpoint) addViews(r *http.Request, tables map[string]any) {
	views, _ := e.Statements.Visible(r.Context(), access.Caller(r.Header))
	for _, key := range slices.Collect(maps.Keys(tables)) {
		if !catalog.NamesStorage(key) {
			continue
		}
		name, _ := pinot.TableName(key).SplitType()
		for _, view := range views {
			if view.Storage.Table == name {
				tables[string(view.Name)+strings.TrimPrefix(key, string(name))] = tables[key]
			}
		}
		delete(tables, key)
	}
}
