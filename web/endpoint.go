// Package web stands in for Pinot's controller. It serves the routes about views,
// shows views as tables and Decant as the broker, and forwards everything else with
// the caller's own credentials.
package web

import (
	"log/slog"
	"net/http"

	"github.com/go-chi/chi/v5"

	"decant/broker"
	"decant/catalog"
	"decant/freshness"
	"decant/internal/access/rights"
	"decant/internal/advisor"
	"decant/internal/advisor/traffic"
	"decant/internal/autoviews"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/report"
	"decant/refresh"
)

// Config is what the endpoint needs.
type Config struct {
	Client     *pinot.Client
	Catalog    *catalog.Catalog
	Monitor    *freshness.Monitor
	Refresher  *refresh.Refresher
	Statements statement.Runner
	Rights     *rights.Guard
	Queries    *broker.Endpoint
	Traffic    *traffic.Log
	Reports    *report.Reporter
	Advisor    *advisor.Live
	AutoViews  *autoviews.Manager
	Advertise  Address
	Log        *slog.Logger
}

type endpoint struct {
	Config
	forward http.Handler
}

// Routes serves the controller's API.
func Routes(config Config, health http.HandlerFunc) http.Handler {
	e := &endpoint{Config: config, forward: broker.Proxy(config.Client.ToController, config.Log)}
	router := chi.NewRouter()
	router.Get("/health", health)

	query := e.Queries.Query(broker.Route{Forward: func(table pinot.TableName) http.Handler {
		return e.Queries.QueryProxy(table, e.Client.ToController)
	}})
	router.Get("/sql", query)
	router.Post("/sql", query)
	router.Post("/sql/ddl", e.runStatement)

	router.Get("/materializedViews", e.listViews)
	router.Get("/materializedViews/{name}", e.describeView)
	router.Delete("/materializedViews/{name}", e.deleteView)
	router.Get("/automaticViews", e.showAutomatic)

	e.routeUI(router)
	e.routeTables(router)
	e.routeDiscovery(router)
	others := e.Queries.GuardStorage(e.forward)
	router.NotFound(others.ServeHTTP)
	router.MethodNotAllowed(others.ServeHTTP)
	return router
}

func writeFailure(w http.ResponseWriter, err error) {
	broker.WriteError(w, statement.StatusOf(err), err.Error())
}
