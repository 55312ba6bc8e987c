package web

import (
	"encoding/json"
	"net/http"

	"decant/broker"
	"decant/internal/advisor/traffic"
	"decant/internal/verify/trial"
)

// compare answers a query from views and from the base table, for the console.
func (e *endpoint) compare(w http.ResponseWriter, r *http.Request) {
	var query trial.Query
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, broker.MaxBody)).Decode(&query); err != nil {
		broker.WriteError(w, http.StatusBadRequest, `the body must be JSON like {"sql": "SELECT ..."}: `+err.Error())
		return
	}
	result, err := trial.Run(r.Context(), e.Queries, query, r.Header)
	if err != nil {
		writeFailure(w, err)
		return
	}
	e.Traffic.NoteTiming(traffic.Query{SQL: query.SQL, Request: result.Request, Took: result.Base.Took})
	broker.WriteJSON(w, http.StatusOK, result)
}
