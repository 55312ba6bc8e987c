package broker

import (
	"errors"
	"net/http"
	"slices"
	"strings"
)

// Origins keeps other sites' pages in check. A browser sends their requests from inside
// the user's network, with the user's stored credentials. So unless a site is trusted,
// its pages can change nothing and read no reply.
type Origins struct {
	trusted    []string
	protection *http.CrossOriginProtection
}

// NewOrigins trusts some sites, each written as https://tools.example.com.
func NewOrigins(trusted []string) (*Origins, error) {
	o := &Origins{protection: http.NewCrossOriginProtection()}
	for _, origin := range trusted {
		origin = strings.ToLower(strings.TrimSuffix(origin, "/"))
		if err := o.protection.AddTrustedOrigin(origin); err != nil {
			return nil, err
		}
		o.trusted = append(o.trusted, origin)
	}
	return o, nil
}

var errCrossSite = errors.New("a page of another site may change nothing and read no reply; to trust that site, name it with --trusted-origin")

var (
	// sqlRoutes are served by Query, which decides by the statement.
	sqlRoutes = []string{"/query/sql", "/query", "/sql"}
	// readingRoutes are Pinot's other routes that take a query by POST.
	readingRoutes = []string{"/query/timeseries", "/query/tableNames", "/query/sql/queryFingerprint", "/validateMultiStageQuery"}
)

// Guard stands before all of a port's routes. It answers browsers' preflights itself.
func (o *Origins) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		trusted := slices.Contains(o.trusted, origin)
		w.Header().Add("Vary", "Origin")
		if trusted {
			w.Header().Set("Access-Control-Allow-Origin", origin)
			w.Header().Set("Access-Control-Expose-Headers", "*")
		}

		askedMethod := r.Header.Get("Access-Control-Request-Method")
		preflight := r.Method == http.MethodOptions && askedMethod != ""
		switch {
		case preflight && trusted:
			w.Header().Set("Access-Control-Allow-Methods", askedMethod)
			w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
			w.WriteHeader(http.StatusNoContent)
		case preflight, o.protection.Check(r) != nil && !takesQuery(r):
			WriteError(w, http.StatusForbidden, errCrossSite.Error())
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// takesQuery goes by the path as it was written, as the router does. Queries pass from any
// site, because a dashboard's own server may pass on its browser's headers with them.
func takesQuery(r *http.Request) bool {
	path, _, _ := strings.Cut(r.RequestURI, "?")
	return r.Method == http.MethodPost && (slices.Contains(sqlRoutes, path) || slices.Contains(readingRoutes, path))
}

// crossSite judges a GET as it would a POST, since Pinot runs an INSERT from either.
func (o *Origins) crossSite(r *http.Request) bool {
	return o.protection.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil
}

// dropSharing removes the headers by which Pinot's controller lets any site read a reply.
func dropSharing(response *http.Response) error {
	for name := range response.Header {
		if strings.HasPrefix(name, "Access-Control-") {
			response.Header.Del(name)
		}
	}
	return nil
}
