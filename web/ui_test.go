package web

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-chi/chi/v5"
)

func TestOnlyDecantsOwnPagesAreServedUnderItsPolicy(t *testing.T) {
	const forwarded = http.StatusTeapot
	e := &endpoint{forward: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(forwarded) })}
	router := chi.NewRouter()
	e.routeUI(router)
	for _, test := range []struct {
		target, accept string
		status         int
		policy         string
	}{
		{"/", "text/html", http.StatusOK, contentPolicy},
		{"/", "application/json", forwarded, ""},
		{"/?console", "text/html", forwarded, ""},
		{"/decant", "text/html", http.StatusFound, ""},
		{"/decant/", "text/html", http.StatusOK, contentPolicy},
	} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, test.target, nil)
		request.Header.Set("Accept", test.accept)
		got := httptest.NewRecorder()
		router.ServeHTTP(got, request)
		policy := got.Header().Get("Content-Security-Policy")
		if got.Code != test.status || policy != test.policy {
			t.Errorf("%s as %s: got %d with the policy %q", test.target, test.accept, got.Code, policy)
		}
	}
}
