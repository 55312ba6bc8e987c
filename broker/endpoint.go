// Package broker stands in for Pinot's broker. It answers a query from views when
// it can prove the answer, and otherwise forwards the request as it came.
package broker

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/access"
	"decant/internal/ddl/statement"
	"decant/internal/exec"
	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/storage/memory"
	"decant/rewrite"
)

// ResultHeader says how a query was answered: the mode and view, or the reason.
const ResultHeader = "X-Decant-Result"

// Refresher is what the endpoint asks of whatever keeps the views up to date.
type Refresher interface {
	// Suspect hears that a broker did not serve one of a view's parts.
	Suspect(catalog.ID)
	// CheckTwins fails if a view holds rows that cannot be told apart.
	CheckTwins(context.Context, *catalog.Entry) error
}

// Config is what an Endpoint needs.
type Config struct {
	Client     *pinot.Client
	Catalog    *catalog.Catalog
	Monitor    *freshness.Monitor
	Refresher  Refresher
	Access     *access.Checker
	Memory     *memory.Store
	Statements statement.Runner
	// Decide plans a query.
	Decide func(context.Context, rewrite.Request) *rewrite.Decision
	Now    func() time.Time
	Log    *slog.Logger

	// Origins tells the requests of other sites' pages.
	Origins *Origins
	// NoDDLOnBroker keeps the statements that change something off the broker's routes.
	NoDDLOnBroker bool
	// AdminPort takes those statements. A refusal names it.
	AdminPort int
	// NoRewrite says that Decide refuses every query, so that no rights need checking.
	NoRewrite bool
	// Shadow forwards the queries that views could answer.
	Shadow bool

	Observers []Observer
	Sampler   Sampler // may be nil
	// ReadByName, if set, hears of each view that a query names.
	ReadByName func(catalog.ID)
}

// Endpoint serves queries.
type Endpoint struct {
	Config
	listings  listings
	plans     *exec.Executor
	overflows overflows
}

// New makes an Endpoint.
func New(config Config) *Endpoint {
	return &Endpoint{Config: config, plans: newExecutor(config), overflows: newOverflows()}
}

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

// Query serves a route that takes SQL.
func (e *Endpoint) Query(route Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req := readRequest(r, route, e.Now())
		req.refuse(e.guard(req.parse))
		if err := e.forbidden(req); err != nil {
			writeRefusal(w, http.StatusForbidden, err)
			return
		}
		if e.NoDDLOnBroker && route.onBroker && req.kind.ChangesViews() {
			e.refuseWrongPort(w)
			return
		}
		if req.kind.Own {
			e.serveStatement(w, req)
		} else if miss := e.answer(w, req); miss != nil {
			e.forward(w, req, miss)
		}
	}
}

// forbidden says why a request may be neither answered nor forwarded, or gives nil.
func (e *Endpoint) forbidden(req *request) error {
	changes := !req.kind.OnlyReads
	if changes && e.Origins.crossSite(req.Request) {
		return errCrossSite
	}
	return e.checkStorage(req)
}

// forward passes the request on as it came.
func (e *Endpoint) forward(w http.ResponseWriter, req *request, miss *reason.Miss) {
	r := req.Request
	if r.Context().Err() != nil {
		writeAbandoned(w)
		return
	}
	e.Log.Debug("forwarding", "reason", miss.Code, "detail", miss.Detail)
	w.Header().Set(ResultHeader, string(miss.Code))
	if req.denied { // such a caller must not learn that the table has a view
		w.Header().Set(ResultHeader, string(reason.NoView))
	}
	// The broker enforces the caller's timeout, but knows nothing of what a failed plan took.
	if timeout, spent := req.options.Timeout(), e.Now().Sub(req.began); timeout > 0 && spent > timeoutSlack {
		ctx, cancel := context.WithTimeout(r.Context(), timeout+timeoutSlack-spent)
		defer cancel()
		r = r.WithContext(ctx)
	}
	reply := watch(w, func(w http.ResponseWriter) {
		if req.shadowed != nil && e.sampling() {
			e.forwardInShadow(w, r, req)
		} else {
			req.route.Forward(req.table).ServeHTTP(w, r)
		}
	})
	if reply.refused {
		miss = &reason.Miss{Code: reason.AccessDenied, Detail: "Pinot refused the caller"}
	}
	if reply.rowFiltered && req.query != nil && req.table != "" {
		e.Access.NoteRowFilter(req.caller(), req.table)
	}
	e.observe(req, Outcome{Miss: miss, Admitted: req.admitted || reply.admitted()})
}

// timeoutSlack is how far a request may overrun its timeoutMs.
const timeoutSlack = 500 * time.Millisecond

// answer replies from views, or writes nothing and says why not.
func (e *Endpoint) answer(w http.ResponseWriter, req *request) (miss *reason.Miss) {
	err := e.guard(func() error {
		if views := e.viewsNamed(req); len(views) > 0 {
			e.answerByName(w, req, views)
			return nil
		}
		if req.problem != nil {
			return req.problem
		}
		plan, err := e.plan(req)
		if err != nil {
			return err
		}
		if e.Shadow {
			req.shadowed = plan
			return reason.Shadow.Errorf("view %s could answer", plan.MainView().Name)
		}
		return e.servePlan(w, req, plan)
	})
	if err == nil {
		return nil
	}
	return reason.Of(err, reason.QueryFailed)
}

// answerByName counts a read of views only if its caller was not refused.
func (e *Endpoint) answerByName(w http.ResponseWriter, req *request, views []*catalog.Entry) {
	reply := watch(w, func(w http.ResponseWriter) { e.serveByName(w, req, views) })
	if reply.refused || e.ReadByName == nil {
		return
	}
	for _, view := range views {
		e.ReadByName(view.ID)
	}
}

// guard turns a panic into a reason to forward.
func (e *Endpoint) guard(f func() error) error {
	err := panics.Contain(e.Log, "answering a query", f)
	if errors.Is(err, panics.ErrPanic) {
		return reason.InternalError.Errorf("%v", err)
	}
	return err
}
