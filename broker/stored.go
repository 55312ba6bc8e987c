package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/rewrite"
)

// storedRead is a query on views, restated for their storage tables.
type storedRead struct {
	*Endpoint
	rewrite.Read
	req    *request
	views  []*catalog.Entry
	tables []pinot.TableName // the first picks the broker
}

// storedReply is a broker's reply to it.
type storedReply struct {
	status    int
	errorCode string
	fields    map[string]json.RawMessage
}

// exception is the code of the reply's first exception, or 0.
func (r *storedReply) exception() pinot.ErrorCode {
	var exceptions []pinot.QueryError
	if _ = json.Unmarshal(r.fields["exceptions"], &exceptions); len(exceptions) == 0 { // a refusal may have none
		return 0
	}
	return exceptions[0].Code
}

// answers reports whether a client would take the reply for rows. An old broker that
// finds no segment gives neither a table nor an exception.
func (r *storedReply) answers() bool {
	return r.fields["resultTable"] != nil || r.status == http.StatusOK && r.exception() == 0
}

// maxFailedReads is how many brokers may fail under one read, which may be the cause.
const maxFailedReads = 3

// readStorage asks the brokers in turn, until one serves the views whole.
func (e *Endpoint) readStorage(req *request, read rewrite.Read, views []*catalog.Entry) (reply *storedReply, err error) {
	r := storedRead{e, read, req, views, mentioned(read.SQL, req.database())}
	if len(r.tables) == 0 {
		return nil, errors.New("the view has just been dropped")
	}
	done, err := e.awaitTurn(req, read)
	if err != nil {
		return nil, err
	}
	defer done()
	brokers, failed := e.Client.EachBroker(r.tables[0]), 0
	if len(brokers) <= 1 {
		return r.whole(e.Client) // which waits for a silent broker, as there is no other
	}
	for _, broker := range brokers {
		reply, err = r.whole(broker)
		if pinot.HasCode(err, pinot.CodeNoRoute) || err == nil && reply.exception() == pinot.CodeNoRoute {
			continue // it serves other tenants
		}
		if failed++; err == nil || failed == maxFailedReads {
			break
		}
	}
	return reply, err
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

// whole reads from one broker, and checks the parts there before and after, since a
// broker skips a missing one silently.
func (r storedRead) whole(broker *pinot.Client) (*storedReply, error) {
	if err := r.checkParts(r.req.Context(), broker); err != nil {
		return nil, err
	}
	reply, err := r.asCaller(broker)
	if err == nil && reply.answers() {
		err = r.checkParts(r.req.Context(), broker)
	}
	return reply, err
}

func (r storedRead) checkParts(ctx context.Context, broker *pinot.Client) error {
	for _, view := range r.views {
		parts := catalog.PartNames(view.Buckets...)
		if len(parts) == 0 {
			continue
		}
		marked := sql.Apply(sql.And, pinot.InSegments(parts), sql.Apply(sql.Eq, sql.Col(catalog.MarkerColumn), sql.Int(1)))
		found, err := broker.Count(ctx, view.Storage.Table, marked)
		if err == nil && found == int64(len(parts)) {
			continue
		}
		r.Refresher.Suspect(view.ID)
		if err != nil {
			return fmt.Errorf("cannot check that the broker serves all of view %s: %w", view.Name, err)
		}
		return fmt.Errorf("the broker serves %d of the %d parts of view %s; the others are being rebuilt", found, len(parts), view.Name)
	}
	return nil
}

// readsElsewhere matches the functions that reach tables which a query's FROM does not name.
var readsElsewhere = regexp.MustCompile(`(?i)(l_*o_*o_*k_*u_*p|s_*u_*b_*q_*u_*e_*r_*y|g_*r_*o_*o_*v_*y)[_"]*\s*(\(|/\*|--|//)`)

// asCaller sends the query as the caller. A caller whose rights do not name the
// storage tables is lent Decant's, but only for the views that they may read and
// the tables that they may read themselves.
func (r storedRead) asCaller(broker *pinot.Client) (*storedReply, error) {
	forbidden := func(table pinot.TableName) bool {
		return storedIn(r.views, table) == nil && r.Access.Check(r.req.Context(), r.req.caller(), table) != nil
	}
	own, err := r.repeat(broker.As(r.req.caller()))
	if err != nil {
		return nil, err
	}
	denied := own.status == http.StatusForbidden || own.exception() == pinot.CodeDenied
	if !denied || len(r.views) == 0 || readsElsewhere.MatchString(r.SQL) || slices.ContainsFunc(r.tables, forbidden) {
		return own, nil
	}
	lent, err := r.repeat(broker)
	if err != nil || !r.MultiStage { // the text was printed from a query of one table
		return lent, err
	}
	// Only Pinot knows for certain which tables a text with joins or WITH reads.
	var read []pinot.TableName
	_ = json.Unmarshal(lent.fields["tablesQueried"], &read) // none is refused below
	if len(read) == 0 || slices.ContainsFunc(read, forbidden) {
		return own, nil
	}
	return lent, nil
}

// repeat sends the request with the restated SQL.
func (r storedRead) repeat(client *pinot.Client) (*storedReply, error) {
	document := map[string]json.RawMessage{}
	maps.Copy(document, r.req.fields)
	document["sql"], _ = json.Marshal(r.SQL)
	path, parameters := "/query/sql", r.req.URL.Query()
	if r.req.route.MultiStage {
		path = "/query"
	}
	parameters.Del("sql")
	response, err := client.Ask(r.req.Context(), r.tables[0], path, parameters, document)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	reply := &storedReply{status: response.StatusCode, errorCode: response.Header.Get(errorCodeHeader)}
	if json.Unmarshal(body, &reply.fields) != nil || reply.fields == nil {
		message, _ := json.Marshal(string(body))
		reply.fields = map[string]json.RawMessage{"error": message}
	}
	return reply, err
}
