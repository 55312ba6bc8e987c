package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/access"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/rewrite"
)

// viewsNamed finds the views, plain or not, that a query names.
func (e *Endpoint) viewsNamed(req *request) []*catalog.Entry {
	snapshot := e.Catalog.Snapshot()
	if len(snapshot.Views)+len(snapshot.Plain) == 0 {
		return nil
	}
	var views []*catalog.Entry
	for _, name := range req.tables() {
		if view := snapshot.Object(name); view != nil && !slices.Contains(views, view) {
			views = append(views, view)
		}
	}
	return views
}

// storedIn finds the view that a table stores, or gives nil.
func storedIn(views []*catalog.Entry, table pinot.TableName) *catalog.Entry {
	bare, _ := table.SplitType()
	if i := slices.IndexFunc(views, func(view *catalog.Entry) bool { return view.Storage.Table.Fold() == bare.Fold() }); i >= 0 {
		return views[i]
	}
	return nil
}

// byName is the mode of a query that names a view.
const byName = "VIEW_READ"

// serveByName runs a query on views as they were last refreshed.
func (e *Endpoint) serveByName(w http.ResponseWriter, req *request, named []*catalog.Entry) {
	w.Header().Set(ResultHeader, byName+"; view="+string(named[0].Name))
	snapshot := e.Catalog.Snapshot()
	views := rewrite.Stored(snapshot, named)
	for _, view := range views {
		if status, err := e.checkReadable(req, snapshot, view); err != nil {
			writeRefusal(w, status, err)
			return
		}
	}
	read, err := rewrite.ByName(req.sql, req.forPlanning(), snapshot, named)
	if err != nil {
		writeRefusal(w, http.StatusBadRequest, err)
		return
	}
	response, fields, err := e.readStorage(req, read, views) //nolint:bodyclose // send has read and closed it
	// An old broker that finds no segment gives neither a table nor an exception.
	if err == nil && (fields["resultTable"] != nil || response.StatusCode == http.StatusOK && len(exceptionsOf(fields)) == 0) {
		err = e.checkParts(req.Context(), views)
	}
	if err != nil {
		writeRefusal(w, http.StatusServiceUnavailable, err)
		return
	}
	hideStorage(fields, views)
	if response.StatusCode == http.StatusOK && len(views) > 0 {
		oldest := slices.MinFunc(views, func(a, b *catalog.Entry) int { return cmp.Compare(a.LastPass, b.LastPass) })
		fields["materializedViewQueried"], _ = json.Marshal(views[0].Name.With(pinot.Offline))
		fields["materializedView"], _ = json.Marshal(viewReport{Mode: byName, View: views[0].Name, Refreshed: oldest.LastPass})
	}
	body, _ := json.Marshal(fields) // all parsed or marshalled already
	if code := response.Header.Get(errorCodeHeader); code != "" {
		w.Header().Set(errorCodeHeader, code)
	}
	writeBody(w, response.StatusCode, body)
}

// checkAccess checks the caller's right to one of a view's base tables.
func (e *Endpoint) checkAccess(req *request, snapshot *catalog.Snapshot, view *catalog.Entry, table pinot.TableName) (status int, err error) {
	switch err := e.Access.Check(req.Context(), req.caller(), table); {
	case pinot.HasStatus(err, http.StatusUnauthorized):
		return http.StatusUnauthorized, errors.New("Pinot does not accept the credentials") //nolint:staticcheck // a name
	case pinot.Denied(err) || errors.Is(err, access.ErrRowFilter):
		return http.StatusForbidden, fmt.Errorf("reading view %s needs the right to read all of its base tables", view.Name)
	case errors.Is(err, access.ErrUnproven) && (len(view.Buckets) == 0 || view.General != nil && e.upToDate(snapshot, view)):
		return 0, nil // the table is empty, and none of the rows that it had are in the view
	case err != nil:
		return http.StatusServiceUnavailable, fmt.Errorf("cannot check the right to read a base table of view %s: %w", view.Name, err)
	}
	return 0, nil
}

// upToDate reports whether a view and those that it reads have no stale bucket.
func (e *Endpoint) upToDate(snapshot *catalog.Snapshot, view *catalog.Entry) bool {
	return !slices.ContainsFunc(append(snapshot.Upstream(view.View), view), func(read *catalog.Entry) bool {
		return !read.Plain && e.Monitor.Status(read).Count(freshness.Stale) > 0
	})
}

func (e *Endpoint) checkReadable(req *request, snapshot *catalog.Snapshot, view *catalog.Entry) (status int, err error) {
	for _, table := range snapshot.BaseTables(view) {
		if status, err := e.checkAccess(req, snapshot, view, table); err != nil {
			return status, err
		}
	}
	if err := cmp.Or(view.Broken(), snapshot.CheckQuarantine(view)); err != nil {
		return http.StatusBadRequest, err
	}
	if view.LastPass == 0 {
		return http.StatusBadRequest, fmt.Errorf("view %[1]s has not been built yet; REFRESH MATERIALIZED VIEW %[1]s waits until it is", view.Name)
	}
	for _, failure := range e.Refresher.Progress(view.ID).Failures {
		built := slices.ContainsFunc(view.Buckets, func(b *catalog.Bucket) bool { return b.Range.Overlaps(failure.Range) })
		if !built && !failure.Passing() {
			return http.StatusServiceUnavailable, fmt.Errorf("view %s lacks rows that could not be built: %w", view.Name, failure)
		}
	}
	return 0, nil
}

// readsElsewhere matches the functions that reach tables which a query's FROM does not name.
var readsElsewhere = regexp.MustCompile(`(?i)(l_*o_*o_*k_*u_*p|s_*u_*b_*q_*u_*e_*r_*y|g_*r_*o_*o_*v_*y)[_"]*\s*(\(|/\*|--|//)`)

// readStorage sends the query as the caller. A caller whose rights do not name the
// storage tables is lent Decant's, but only for the views that they may read and
// the tables that they may read themselves.
func (e *Endpoint) readStorage(req *request, read rewrite.Read, views []*catalog.Entry) (*http.Response, map[string]json.RawMessage, error) {
	text, tables := read.SQL, mentioned(read.SQL, req.database())
	if len(tables) == 0 {
		return nil, nil, errors.New("the view has just been dropped")
	}
	done, err := e.awaitTurn(req, read)
	if err != nil {
		return nil, nil, err
	}
	defer done()
	route := tables[0]
	forbidden := func(table pinot.TableName) bool {
		return storedIn(views, table) == nil && e.Access.Check(req.Context(), req.caller(), table) != nil
	}
	response, fields, err := e.send(req, e.Client.As(req.caller()), text, route)
	if err != nil || !denied(response, fields) || len(views) == 0 || readsElsewhere.MatchString(text) || slices.ContainsFunc(tables, forbidden) {
		return response, fields, err
	}
	lent, lentFields, err := e.send(req, e.Client, text, route)
	if err != nil || !read.MultiStage { // the text was printed from a query of one table
		return lent, lentFields, err
	}
	// Only Pinot knows for certain which tables a text with joins or WITH reads.
	tables = nil
	_ = json.Unmarshal(lentFields["tablesQueried"], &tables) // none is refused below
	if len(tables) == 0 || slices.ContainsFunc(tables, forbidden) {
		return response, fields, nil
	}
	return lent, lentFields, nil
}

// awaitTurn keeps a read apart from builds and other reads, if the broker would mix them up.
func (e *Endpoint) awaitTurn(req *request, read rewrite.Read) (done func(), err error) {
	if read.MultiStage {
		if cluster, err := e.Monitor.Cluster(req.Context()); err == nil && cluster.Release.SharesPlanner() {
			return e.Client.AwaitTurn(req.Context())
		}
	}
	return func() {}, nil
}

func exceptionsOf(fields map[string]json.RawMessage) (exceptions []pinot.QueryError) {
	_ = json.Unmarshal(fields["exceptions"], &exceptions) // a refusal may have none
	return exceptions
}

func denied(response *http.Response, fields map[string]json.RawMessage) bool {
	exceptions := exceptionsOf(fields)
	return response.StatusCode == http.StatusForbidden || len(exceptions) > 0 && exceptions[0].Code == pinot.CodeDenied
}

// send repeats the request with other SQL.
func (e *Endpoint) send(req *request, client *pinot.Client, text string, table pinot.TableName) (*http.Response, map[string]json.RawMessage, error) {
	document := map[string]json.RawMessage{}
	maps.Copy(document, req.fields)
	document["sql"], _ = json.Marshal(text)
	path, parameters := "/query/sql", req.URL.Query()
	if req.route.MultiStage {
		path = "/query"
	}
	parameters.Del("sql")
	response, err := client.Ask(req.Context(), table, path, parameters, document)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil || fields == nil {
		message, _ := json.Marshal(string(body))
		fields = map[string]json.RawMessage{"error": message}
	}
	return response, fields, err
}

// hideStorage has a reply's errors and statistics name views, not their storage.
func hideStorage(fields map[string]json.RawMessage, views []*catalog.Entry) {
	var pairs []string
	for _, view := range views {
		pairs = append(pairs, view.Storage.Table.Bare(), view.Name.Bare())
	}
	rename := strings.NewReplacer(pairs...)
	for name, value := range fields {
		if name != "resultTable" {
			fields[name] = []byte(rename.Replace(string(value)))
		}
	}
}

// checkParts fails unless the broker reads every part, since it skips a missing one silently.
func (e *Endpoint) checkParts(ctx context.Context, views []*catalog.Entry) error {
	for _, view := range views {
		parts := catalog.PartNames(view.Buckets...)
		marked := sql.Apply(sql.And, pinot.InSegments(parts), sql.Apply(sql.Eq, sql.Col(catalog.MarkerColumn), sql.Int(1)))
		found, err := e.Client.Count(ctx, view.Storage.Table, marked)
		if err == nil && found == int64(len(parts)) {
			continue
		}
		e.Refresher.Suspect(view.ID)
		if err != nil {
			return fmt.Errorf("cannot check that the broker serves all of view %s: %w", view.Name, err)
		}
		return fmt.Errorf("the broker serves %d of the %d parts of view %s; the others are being rebuilt", found, len(parts), view.Name)
	}
	return nil
}
