package web

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"decant/broker"
	"decant/internal/access"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
)

func (e *endpoint) runStatement(w http.ResponseWriter, r *http.Request) {
	var body struct{ SQL string }
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, broker.MaxBody))
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &body)
	}
	if err != nil {
		broker.WriteError(w, http.StatusBadRequest, `the body must be JSON like {"sql": "SHOW MATERIALIZED VIEWS"}: `+err.Error())
		return
	}
	if !sql.KindOf(sql.Parse(body.SQL)).Own && e.pinotHasDDL(r.Context()) {
		r.Body = io.NopCloser(bytes.NewReader(text))
		e.forward.ServeHTTP(w, r)
		return
	}
	request := statementRequest(r, body.SQL)
	request.DryRun = strings.EqualFold(r.URL.Query().Get("dryRun"), "true")
	result, err := e.Statements.Run(r.Context(), request)
	if err != nil {
		writeFailure(w, err)
		return
	}
	broker.WriteJSON(w, result.Status(), result.Reply)
}

// pinotHasDDL reports whether the controller has statements of its own, such as CREATE TABLE.
func (e *endpoint) pinotHasDDL(ctx context.Context) bool {
	cluster, err := e.Monitor.Cluster(ctx)
	return err == nil && cluster.Release.Has(quirk.HasOwnDDL)
}

func statementRequest(r *http.Request, text string) statement.Request {
	return statement.Request{SQL: text, Caller: access.Caller(r.Header), Database: r.Header.Get(pinot.DatabaseHeader), From: r.RemoteAddr}
}

func (e *endpoint) deleteView(w http.ResponseWriter, r *http.Request) {
	view := e.viewInPath(w, r)
	if view == nil {
		return
	}
	result, err := e.Statements.Run(r.Context(), statementRequest(r, (&sql.DropView{Name: view.Name.SQL()}).String()))
	if err != nil {
		writeFailure(w, err)
		return
	}
	broker.WriteJSON(w, http.StatusOK, map[string]string{"status": result.Reply.Message})
}
