package broker

import (
	"fmt"
	"net/http"

	"decant/internal/access"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
)

// refuseWrongPort tells the sender of a change where changes are taken.
func (e *Endpoint) refuseWrongPort(w http.ResponseWriter) {
	w.Header().Set(ResultHeader, "WRONG_PORT")
	writeRefusal(w, http.StatusForbidden, fmt.Errorf("this port only reads; send the statement to /sql on port %d (--admin-listen), "+
		"which stands in for the controller, or start Decant with --ddl-on-broker", e.AdminPort))
}

// serveStatement runs one of Decant's own statements, and replies with a table.
func (e *Endpoint) serveStatement(w http.ResponseWriter, req *request) {
	w.Header().Set(ResultHeader, "STATEMENT")
	result, err := e.Statements.Run(req.http.Context(), statement.Request{
		SQL: req.SQL, Caller: req.Caller, Database: req.Request.Database, From: req.http.RemoteAddr,
		ReadOnly: req.http.Method == http.MethodGet, QueryOptions: req.QueryOptions, MultiStageRoute: req.route.MultiStage,
	})
	if err != nil {
		writeRefusal(w, statement.StatusOf(err), err)
		return
	}
	a := &answer{schema: pinot.DataSchema{Names: result.Columns, Types: result.Types()}}
	for _, row := range result.Rows {
		cells := make([]merge.Cell, len(row))
		for i, value := range row {
			cells[i] = merge.Cell{Value: value, Type: a.schema.Types[i]}
		}
		a.rows = append(a.rows, cells)
	}
	body, err := a.encodeWith(pinot.Zone{}, reply{TimeUsed: e.Now().Sub(req.Request.Now).Milliseconds()})
	if err != nil {
		writeRefusal(w, http.StatusInternalServerError, err)
		return
	}
	writeReply(w, body)
}

// ServeDefinitions replies with the statements that make the caller's views again.
func (e *Endpoint) ServeDefinitions(w http.ResponseWriter, r *http.Request) {
	if definitions, err := e.Statements.Export(r.Context(), access.Caller(r.Header)); err != nil {
		WriteError(w, statement.StatusOf(err), err.Error())
	} else {
		WriteJSON(w, http.StatusOK, definitions)
	}
}

// writeRefusal gives every bad statement the status 400, since on these routes a
// 404 would say that the route is missing.
func writeRefusal(w http.ResponseWriter, status int, err error) {
	exception := &pinot.QueryError{Code: pinot.CodeExecution, Message: err.Error()}
	switch status {
	case http.StatusBadRequest, http.StatusNotFound, http.StatusConflict:
		status, exception.Code = http.StatusBadRequest, pinot.CodeValidation
	case http.StatusUnauthorized, http.StatusForbidden:
		exception.Code = pinot.CodeDenied
	}
	writeException(w, status, exception)
}
