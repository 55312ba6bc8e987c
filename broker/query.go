package broker

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/exec"
	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/pipeline"
	"decant/internal/plan"
	"decant/internal/reason"
)

// Query serves a route that takes SQL.
func (e *Endpoint) Query(route Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req := readRequest(r, route, e.Now())
		req.Refuse(e.contain(req.parse))
		if err := e.forbidden(req); err != nil {
			writeRefusal(w, http.StatusForbidden, err)
			return
		}
		switch {
		case !req.kind.Own:
			e.serveQuery(w, req)
		case e.NoDDLOnBroker && route.onBroker && req.kind.ChangesViews():
			e.refuseWrongPort(w)
		default:
			e.serveStatement(w, req)
		}
	}
}

// forbidden says why a request may be neither answered nor forwarded, or gives nil.
func (e *Endpoint) forbidden(req *request) error {
	if !req.kind.OnlyReads && e.Origins.crossSite(req.http) {
		return errCrossSite
	}
	return e.checkStorage(req)
}

func (e *Endpoint) serveQuery(w http.ResponseWriter, req *request) {
	answer := e.Pipeline.Answer(req.http.Context(), req.Query)
	if answer.Result != nil {
		defer answer.Result.Close()
	}
	if answer.Stored != nil {
		defer answer.Stored.Close()
	}
	exception, cancelled := errors.AsType[*pinot.QueryError](answer.Failure)
	switch {
	case len(answer.Named) > 0:
		e.writeByName(w, req, answer)
	case cancelled:
		w.Header().Set(ResultHeader, string(reason.QueryFailed))
		writeException(w, http.StatusOK, exception)
	case answer.Result != nil:
		e.writeRewritten(w, req, answer)
	default:
		e.forward(w, req, answer)
	}
	e.Pipeline.Learn(req.Query, answer, e.Now().Sub(req.Request.Now))
}

// writeRewritten replies with a plan's rows, or forwards the query if they cannot be written as Pinot would.
func (e *Endpoint) writeRewritten(w http.ResponseWriter, req *request, answer *pipeline.Answer) {
	body, err := e.encode(answer.Result, answer.Plan, nil, req.Request.Now)
	if err != nil {
		answer.Miss = reason.Of(err, reason.ResultUnsure)
		e.forward(w, req, answer)
		return
	}
	setResult(w, answer.Plan.Mode(), answer.Plan.MainView().Name)
	writeReply(w, body)
	e.observe(req, Outcome{Plan: answer.Plan, RowsRead: answer.Result.Stats.DocsScanned, RowsMatched: answer.Result.Matched})
	if e.sampling(answer.Plan) {
		sample := req.sample(answer.Plan)
		sample.FromViews = body
		e.Sampler.Take(sample)
	}
}

// writeByName replies to a query that names views. It counts the read only if the caller was not refused.
func (e *Endpoint) writeByName(w http.ResponseWriter, req *request, answer *pipeline.Answer) {
	setResult(w, plan.ByName, answer.Named[0].Name)
	reply := watch(w, func(w http.ResponseWriter) {
		switch {
		case answer.Failure != nil:
			writeRefusal(w, statement.StatusOf(answer.Failure), answer.Failure)
		case answer.Stored != nil:
			e.writeStored(w, answer)
		default:
			e.writePlannedByName(w, req, answer)
		}
	})
	if reply.refused || e.ReadByName == nil {
		return
	}
	for _, view := range answer.Named {
		e.ReadByName(view.ID)
	}
	if answer.Result != nil && !slices.Contains(answer.Named, answer.Composed) {
		e.ReadByName(answer.Plan.MainView().ID) // through a plain view
	}
}

func (e *Endpoint) writePlannedByName(w http.ResponseWriter, req *request, answer *pipeline.Answer) {
	body, err := e.encode(answer.Result, answer.Plan, answer.Composed, req.Request.Now)
	if err != nil {
		writeRefusal(w, http.StatusServiceUnavailable, err)
		return
	}
	if answer.Composed == nil { // a plain view over a base table
		setResult(w, answer.Plan.Mode(), answer.Plan.MainView().Name)
	}
	writeReply(w, body)
}

func (e *Endpoint) encode(result *exec.Result, p *plan.Plan, named *catalog.Entry, began time.Time) (body []byte, err error) {
	err = e.contain(func() error {
		body, err = encodeResult(result, p, named, e.Now().Sub(began))
		return err
	})
	return body, err
}

func setResult(w http.ResponseWriter, mode plan.Mode, view pinot.TableName) {
	w.Header().Set(ResultHeader, string(mode)+"; view="+string(view))
}

// timeoutSlack is how far a request may overrun its timeoutMs.
const timeoutSlack = 500 * time.Millisecond

// forward passes the request on as it came.
func (e *Endpoint) forward(w http.ResponseWriter, req *request, answer *pipeline.Answer) {
	r, miss := req.http, answer.Miss
	if r.Context().Err() != nil {
		writeAbandoned(w)
		return
	}
	e.Log.Debug("forwarding", "reason", miss.Code, "detail", miss.Detail)
	w.Header().Set(ResultHeader, string(miss.Code))
	if answer.Denied { // such a caller must not learn that the table has a view
		w.Header().Set(ResultHeader, string(reason.NoView))
	}

	// The broker enforces the caller's timeout, but knows nothing of what a failed plan took.
	timeout := req.Request.Options.Timeout()
	spent := e.Now().Sub(req.Request.Now)
	if timeout > 0 && spent > timeoutSlack {
		ctx, cancel := context.WithTimeout(r.Context(), timeout+timeoutSlack-spent)
		defer cancel()
		r = r.WithContext(ctx)
	}

	reply := watch(w, func(w http.ResponseWriter) {
		if miss.Code == reason.Shadow && e.sampling(answer.Plan) {
			e.forwardInShadow(w, r, req, answer.Plan)
		} else {
			req.route.Forward(req.Table).ServeHTTP(w, r)
		}
	})
	if reply.refused {
		miss = &reason.Miss{Code: reason.AccessDenied, Detail: "Pinot refused the caller"}
	}
	if reply.rowFiltered && req.Request.Select != nil && req.Table != "" {
		e.Access.NoteRowFilter(req.Caller, req.Table)
	}
	outcome := Outcome{Miss: miss, Admitted: answer.Admitted || reply.admitted()}
	outcome.BrokerAnswered = req.route.onBroker && reply.admitted() && r.Context().Err() == nil
	if miss.Code == reason.Shadow {
		outcome.Shadowed = answer.Plan
	}
	e.observe(req, outcome)
}

// contain turns a panic into a reason to forward.
func (e *Endpoint) contain(f func() error) error {
	err := panics.Contain(e.Log, "answering a query", f)
	if errors.Is(err, panics.ErrPanic) {
		return reason.InternalError.Errorf("%v", err)
	}
	return err
}
