package broker

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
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
	return viewsIn(e.Catalog.Snapshot(), req)
}

func viewsIn(snapshot *catalog.Snapshot, req *request) []*catalog.Entry {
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

var errDropped = errors.New("the view has just been dropped")

// serveByName runs a query on views as they were last refreshed.
func (e *Endpoint) serveByName(w http.ResponseWriter, req *request, named []*catalog.Entry) {
	w.Header().Set(ResultHeader, byName+"; view="+string(named[0].Name))
	read, status, err := e.prepareRead(req)
	if err != nil {
		writeRefusal(w, status, err)
		return
	}
	reply, err := read.open()
	if err == nil {
		defer reply.close()
		err = reply.relay(w, func(fields map[string]json.RawMessage) error {
			showViews(fields, reply.status, read.views)
			return read.confirm(reply)
		})
	}
	if errors.Is(err, http.ErrAbortHandler) {
		e.Log.Info("a read by name was cut short", "view", named[0].Name, "error", err)
		panic(http.ErrAbortHandler) // which is how a handler drops its connection
	}
	if err != nil {
		writeRefusal(w, http.StatusServiceUnavailable, err)
	}
}

// prepareRead checks that the views can give what their definitions would, and restates
// the query for their storage.
func (e *Endpoint) prepareRead(req *request) (read *storedRead, status int, err error) {
	snapshot := e.Catalog.Snapshot()
	named := viewsIn(snapshot, req)
	if len(named) == 0 {
		return nil, http.StatusServiceUnavailable, errDropped
	}
	if status, err := e.checkNames(req, snapshot); err != nil {
		return nil, status, err
	}
	views := rewrite.Stored(snapshot, named)
	for _, view := range views {
		if status, err := e.checkReadable(req, snapshot, view); err != nil {
			return nil, status, err
		}
	}
	for _, view := range views {
		err := e.checkFaithful(req, snapshot, view)
		if errors.As(err, &unfaithful{}) {
			return nil, http.StatusBadRequest, err
		}
		if err != nil {
			return nil, http.StatusServiceUnavailable, err
		}
	}
	script, err := sql.Parse(req.sql)
	if err == nil {
		err = rewrite.CheckEstimates(script.Query(), req.database(), snapshot, views)
	}
	if err != nil {
		return nil, http.StatusBadRequest, err
	}
	request, err := e.keepNames(req, script, snapshot, named[0])
	if err != nil {
		return nil, http.StatusServiceUnavailable, err
	}
	restated, err := rewrite.ReadByName(req.Context(), script, request, snapshot, named)
	if err != nil {
		return nil, http.StatusBadRequest, err
	}
	return e.newStoredRead(req, restated, views), 0, nil
}

// unfaithful says why a view's rows are not what its definition would give. Asking again does not help.
type unfaithful struct{ error }

// checkFaithful fails unless the stored rows are those that the definition gives under the query's options.
func (e *Endpoint) checkFaithful(req *request, snapshot *catalog.Snapshot, view *catalog.Entry) error {
	ctx := req.Context()
	for _, read := range append(snapshot.Upstream(view.View), view) {
		if err := e.checkTimes(ctx, read); err != nil {
			return err
		}
	}
	if err := e.Refresher.CheckTwins(ctx, view); err != nil {
		return err
	}
	if !req.options.SetsNullHandling() {
		return nil
	}
	return e.checkNullMode(ctx, snapshot, view, req.options.ReadsNulls(nil))
}

// showViews has a reply's fields speak of the views that were read.
func showViews(fields map[string]json.RawMessage, status int, views []*catalog.Entry) {
	hideStorage(fields, views)
	if status != http.StatusOK || len(views) == 0 {
		return
	}
	oldest := slices.MinFunc(views, func(a, b *catalog.Entry) int { return cmp.Compare(a.LastPass, b.LastPass) })
	fields["materializedViewQueried"], _ = json.Marshal(views[0].Name.With(pinot.Offline))
	fields["materializedView"], _ = json.Marshal(viewReport{Mode: byName, View: views[0].Name, Refreshed: oldest.LastPass})
}

// checkAccess checks the caller's right to one of a view's base tables.
func (e *Endpoint) checkAccess(req *request, snapshot *catalog.Snapshot, view *catalog.Entry, table pinot.TableName) (status int, err error) {
	switch err := e.Access.Check(req.Context(), req.caller(), table); {
	case pinot.HasStatus(err, http.StatusUnauthorized):
		return http.StatusUnauthorized, errors.New("Pinot does not accept the credentials") //nolint:staticcheck // a name
	case pinot.Denied(err) || errors.Is(err, access.ErrRowFilter):
		return http.StatusForbidden, fmt.Errorf("reading view %s needs the right to read all of its base tables", view.Name)
	case errors.Is(err, access.ErrUnproven) && (len(view.Buckets) == 0 || !view.HasStates() && e.upToDate(snapshot, view)):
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
	if err := view.CheckGaps(); err != nil {
		return http.StatusServiceUnavailable, err
	}
	return 0, nil
}

// hideStorage has a reply's errors and statistics name views, not their storage.
func hideStorage(fields map[string]json.RawMessage, views []*catalog.Entry) {
	var pairs []string
	for _, view := range views {
		pairs = append(pairs, view.Storage.Table.Bare(), view.Name.Bare())
	}
	rename := strings.NewReplacer(pairs...)
	for name, value := range fields {
		if name != tableField {
			fields[name] = []byte(rename.Replace(string(value)))
		}
	}
}
