package web

import (
	"net/http"

	"decant/broker"
	"decant/internal/access"
)

func (e *endpoint) showAutomatic(w http.ResponseWriter, r *http.Request) {
	overview, err := e.AutoViews.Overview(r.Context(), access.Caller(r.Header))
	if err != nil {
		writeFailure(w, err)
		return
	}
	broker.WriteJSON(w, http.StatusOK, overview)
}
