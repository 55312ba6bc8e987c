package broker

import (
	"bytes"
	"errors"
	"net/http"

	"decant/internal/exec"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/reason"
)

func newExecutor(config Config) *exec.Executor {
	return exec.New(exec.Config{
		Client: config.Client, Access: config.Access, Memory: config.Memory, Budget: exec.DefaultBudget,
		PartMissing: config.Refresher.Suspect, ProofFailed: config.Monitor.Doubt, Now: config.Now, Log: config.Log,
	})
}

// servePlan replies with a plan's result, or writes nothing and says why not.
func (e *Endpoint) servePlan(w http.ResponseWriter, req *request, plan *plan.Plan) error {
	if e.overflows.recent(req) {
		return pinot.ErrGroupsLost
	}
	result, err := e.plans.Run(req.Context(), exec.Request{Plan: plan, Caller: req.caller(), Timeout: req.options.Timeout()})
	if err != nil {
		return e.planFailed(w, req, plan, err)
	}
	defer result.Close()
	body, err := encodeResult(result, plan, e.Now().Sub(req.began))
	if err != nil {
		return reason.ResultUnsure.Errorf("%v", err)
	}
	w.Header().Set(ResultHeader, string(plan.Mode())+"; view="+string(plan.MainView().Name))
	writeReply(w, body)
	e.observe(req, Outcome{Plan: plan, RowsRead: result.Stats.DocsScanned, RowsMatched: result.Matched})
	if e.sampling() {
		sample := req.sample(plan)
		sample.FromViews = bytes.Clone(body)
		e.Sampler.Take(sample)
	}
	return nil
}

// planFailed gives the reason to forward the query, or nil if it has replied itself.
func (e *Endpoint) planFailed(w http.ResponseWriter, req *request, plan *plan.Plan, err error) error {
	exception, isException := errors.AsType[*pinot.QueryError](err)
	if isException && exception.Code == pinot.CodeCancelled {
		// Running the original would undo the cancellation.
		w.Header().Set(ResultHeader, string(reason.QueryFailed))
		writeException(w, http.StatusOK, exception)
		return nil
	}
	if errors.Is(err, pinot.ErrGroupsLost) {
		e.overflows.note(req)
	}
	if reason.Of(err, reason.QueryFailed).Code == reason.QueryFailed && req.Context().Err() == nil {
		e.Log.Info("a plan failed; forwarding the query", "view", plan.MainView().Name, "error", err)
	}
	return err
}
