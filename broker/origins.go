package broker

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"decant/internal/sql"
)

// A browser sends any site's requests with the user's stored credentials, and from
// inside the user's network. Other sites may therefore query, and do nothing else.

var errCrossSite = errors.New("a page of another site may send only queries; to trust that site, name it with --trusted-origin")

var (
	// sqlRoutes are served by Query, which decides by the statement.
	sqlRoutes = []string{"/query/sql", "/query", "/sql"}
	// readingRoutes are Pinot's other routes that take a query by POST.
	readingRoutes = []string{"/query/timeseries", "/query/tableNames", "/query/sql/queryFingerprint", "/validateMultiStageQuery"}
)

// RefuseCrossSite keeps other sites' pages from the routes that change something.
func RefuseCrossSite(origins *http.CrossOriginProtection, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origins.Check(r) != nil && !takesQuery(r) {
			WriteError(w, http.StatusForbidden, errCrossSite.Error())
			return
		}
		next.ServeHTTP(w, r)
	})
}

// takesQuery goes by the path as it was written, as the router does.
func takesQuery(r *http.Request) bool {
	path, _, _ := strings.Cut(r.RequestURI, "?")
	return r.Method == http.MethodPost && (slices.Contains(sqlRoutes, path) || slices.Contains(readingRoutes, path))
}

// forbidden says why a request's statement may not run on its route, or gives nil.
func (e *Endpoint) forbidden(req *request) error {
	switch {
	case req.readsStorage():
		return errStorage
	case req.query != nil || sql.OnlyReads(req.sql):
		return nil
	case e.crossSite(req.Request):
		return errCrossSite
	}
	return nil
}

// crossSite judges a GET as it would a POST, since Pinot runs an INSERT from either.
func (e *Endpoint) crossSite(r *http.Request) bool {
	return e.Origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil
}

// allowOrigin is how the controller lets any site's page read its replies. The
// broker does not.
const allowOrigin = "Access-Control-Allow-Origin"
