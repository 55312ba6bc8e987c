// Package broker stands in for Pinot's broker. It reads a request, hands the query to package
// pipeline, and writes the answer or forwards the request as it came.
package broker

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"decant/catalog"
	"decant/internal/access"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/pipeline"
)

// ResultHeader says how a query was answered: the mode and view, or the reason.
const ResultHeader = "X-Decant-Result"

// Config is what an Endpoint needs.
type Config struct {
	Client     *pinot.Client
	Catalog    *catalog.Catalog
	Access     *access.Checker
	Pipeline   *pipeline.Pipeline
	Statements statement.Runner
	Now        func() time.Time
	Log        *slog.Logger

	// Origins tells the requests of other sites' pages.
	Origins *Origins
	// NoDDLOnBroker keeps the statements that change something off the broker's routes.
	NoDDLOnBroker bool
	// AdminPort takes those statements. A refusal names it.
	AdminPort int
	Observers []Observer
	Sampler   Sampler // may be nil
	// ReadByName, if set, hears of each view that a query names.
	ReadByName func(catalog.ID)
}

// Endpoint serves queries.
type Endpoint struct{ Config }

// New makes an Endpoint.
func New(config Config) *Endpoint { return &Endpoint{config} }

// Routes serves the broker's API.
func (e *Endpoint) Routes(health http.HandlerFunc) http.Handler {
	toBroker := func(table pinot.TableName) http.Handler {
		return e.QueryProxy(table, func(r *http.Request) (*http.Response, error) { return e.Client.ToBroker(r, table) })
	}
	router := chi.NewRouter()
	router.Get("/health", health)
	router.Get("/definitions", e.ServeDefinitions)
	for path, multiStage := range map[string]bool{"/query/sql": false, "/query": true} {
		query := e.Query(Route{MultiStage: multiStage, Forward: toBroker, onBroker: true})
		router.Get(path, query)
		router.Post(path, query)
	}
	others := e.GuardStorage(toBroker(""))
	router.NotFound(others.ServeHTTP)
	router.MethodNotAllowed(others.ServeHTTP)
	return router
}

// QueryProxy forwards a query about a table, which may be empty, through send. The query
// counts against the table's quota.
func (e *Endpoint) QueryProxy(table pinot.TableName, send func(*http.Request) (*http.Response, error)) http.Handler {
	return Proxy(func(r *http.Request) (*http.Response, error) { return e.Client.ForwardQuery(r, table, send) }, e.Log)
}

// Route describes one of the routes that take SQL.
type Route struct {
	MultiStage bool // the route's default engine
	// Forward gives the handler that passes on a request about a table, which may be empty.
	Forward func(pinot.TableName) http.Handler

	onBroker bool
}
