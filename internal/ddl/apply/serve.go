package apply

import (
	"encoding/json"
	"net/http"

	"decant/broker"
	"decant/internal/access"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
)

// Route is where the admin port takes a Request by POST, and replies with a Plan.
const Route = "/definitions/plan"

// MaxBytes is the longest Request.
const MaxBytes = 16 << 20

func (p *Planner) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(broker.ResultHeader, "STATEMENT")
	var request Request
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, MaxBytes)).Decode(&request); err != nil {
		broker.WriteError(w, http.StatusBadRequest, "the body must be the JSON that decant apply sends: "+err.Error())
		return
	}
	sender := statement.Request{Caller: access.Caller(r.Header), Database: r.Header.Get(pinot.DatabaseHeader)}
	plan, err := p.Plan(r.Context(), sender, request)
	if err != nil {
		broker.WriteError(w, statement.StatusOf(err), err.Error())
		return
	}
	broker.WriteJSON(w, http.StatusOK, plan)
}
