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
	Host     string
	Port     int
	GRPCPort int // 0 if gRPC is not served
}

func (a Address) seenBy(r *http.Request) Address {
	if a.Host == "" {
		a.Host = r.Host
		host, _, err := net.SplitHostPort(r.Host)
		if err == nil {
			a.Host = host
		}
	}
	return a
}

func (a Address) instance() string { return brokerPrefix + a.Host + "_" + strconv.Itoa(a.Port) }

func (a Address) asObject() map[string]any {
	object := map[string]any{"instanceName": a.instance(), "host": a.Host, "port": a.Port}
	if a.GRPCPort != 0 {
		object["grpcPort"] = a.GRPCPort
	}
	return object
}

const brokerPrefix = "Broker_"

// routeDiscovery names Decant wherever the controller lists brokers, so that clients
// which discover them do not go around it.
func (e *endpoint) routeDiscovery(router chi.Router) {
	for _, brokers := range []string{"/v2/brokers", "/brokers"} {
		router.Get(brokers, e.nameDecant(func(r *http.Request, listing map[string]any) {
			byTable, _ := listing["tables"].(map[string]any)
			e.addViews(r, byTable)
		}))
		router.Get(brokers+"/tenants", e.nameDecant(nil))
		router.Get(brokers+"/tenants/{tenant}", e.nameDecant(nil))
		router.Get(brokers+"/tables", e.nameDecant(e.addViews))
		e.routeOfTable(router, brokers+"/tables/{name}")
	}
	router.Get("/tables/livebrokers", e.nameDecant(e.addViews))
	e.routeOfTable(router, "/tables/{name}/livebrokers")
	e.routeOfTable(router, "/tables/{name}/instances")
}

// routeOfTable serves a route about one table. For a view it asks about the base
// table, which the caller's rights name.
func (e *endpoint) routeOfTable(router chi.Router, path string) {
	router.Get(path, e.ofView(e.nameDecant(nil), func(w http.ResponseWriter, r *http.Request, view *catalog.Entry) {
		r = r.Clone(r.Context())
		r.URL.Path = strings.Replace(path, "{name}", string(view.Base), 1)
		r.URL.RawPath = ""
		e.nameDecant(func(_ *http.Request, instances map[string]any) { instances["tableName"] = view.Name })(w, r)
	}))
}

// nameDecant forwards a request for brokers. edit, if given, also changes a reply
// that is an object.
func (e *endpoint) nameDecant(edit func(*http.Request, map[string]any)) http.HandlerFunc {
	return e.editing(func(r *http.Request, body []byte) ([]byte, error) {
		var document any
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		if err := decoder.Decode(&document); err != nil {
			return nil, err
		}
		document = replaceBrokers(document, e.Advertise.seenBy(r))
		if object, ok := document.(map[string]any); ok && edit != nil {
			edit(r, object)
		}
		return json.Marshal(document)
	})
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
			}
			if object["instanceName"] != nil && object["port"] != nil {
				return []any{decant.asObject()}
			}
			node[i] = replaceBrokers(item, decant)
		}
	}
	return document
}

// addViews lists each view where its storage table was.
func (e *endpoint) addViews(r *http.Request, tables map[string]any) {
	views, _ := e.Rights.Of(access.Caller(r.Header)).Views(r.Context()) // the tables are listed even so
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
