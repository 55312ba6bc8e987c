package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/rewrite"
)

// storedRead is a query on views, restated for their storage tables. The first of its Tables picks the broker.
type storedRead struct {
	*Endpoint
	rewrite.Read
	req   *request
	views []*catalog.Entry

	// broker gave the reply, and checked knows which one stood behind its URL for the last check.
	broker  *pinot.Client
	checked context.Context
}

// maxFailedReads is how many brokers may fail under one read, which may be the cause.
const maxFailedReads = 3

func (e *Endpoint) newStoredRead(req *request, read rewrite.Read, views []*catalog.Entry) *storedRead {
	return &storedRead{Endpoint: e, Read: read, req: req, views: views}
}

// open asks the brokers in turn, until one serves the views whole. The caller closes the reply.
func (r *storedRead) open() (reply *storedReply, err error) {
	done, err := r.awaitTurn(r.req, r.Read)
	if err != nil {
		return nil, err
	}
	defer done()
	brokers, failed := r.Client.EachBroker(r.Tables[0]), 0
	if len(brokers) <= 1 {
		return r.whole(r.Client) // which waits for a silent broker, as there is no other
	}
	for _, broker := range brokers {
		reply.close()
		reply, err = r.whole(broker)
		if pinot.HasCode(err, pinot.CodeNoRoute) || err == nil && reply.exception() == pinot.CodeNoRoute {
			continue // it serves other tenants
		}
		failed++
		if err == nil || failed == maxFailedReads {
			break
		}
	}
	return reply, err
}

// awaitTurn keeps a read apart from builds and other reads, if the broker would mix them up.
func (e *Endpoint) awaitTurn(req *request, read rewrite.Read) (done func(), err error) {
	if read.MultiStage {
		if cluster, err := e.Monitor.Cluster(req.Context()); err == nil && cluster.Release.Has(quirk.SharesPlanner) {
			return e.Client.AwaitTurn(req.Context())
		}
	}
	return func() {}, nil
}

// whole reads from one broker, and checks the parts there before and after the query,
// since a broker skips a missing one silently. Both checks come before any row is sent on.
func (r *storedRead) whole(broker *pinot.Client) (*storedReply, error) {
	ctx := r.req.Context()
	if err := r.checkParts(ctx, broker); err != nil {
		return nil, err
	}
	reply, err := r.asCaller(broker)
	if err != nil || !reply.answers() {
		return reply, err
	}
	// The URL may be a load balancer's, so the last check must reach the broker that replied.
	r.broker, r.checked = broker, pinot.OnBroker(ctx, reply.broker())
	if reply.streaming() { // only its end says which broker that is
		r.checked = pinot.OnOneBroker(ctx)
	}
	if err := r.checkParts(r.checked, broker); err != nil {
		reply.close()
		return nil, err
	}
	return reply, nil
}

// confirm checks the parts once more if the end of a streaming reply shows that another
// broker gave it than was checked.
func (r *storedRead) confirm(reply *storedReply) error {
	if !reply.answers() || !pinot.OnOtherBroker(r.checked, reply.broker()) {
		return nil
	}
	return r.checkParts(pinot.OnBroker(r.req.Context(), reply.broker()), r.broker)
}

func (r *storedRead) checkParts(ctx context.Context, broker *pinot.Client) error {
	for _, view := range r.views {
		parts := catalog.PartNames(view.Buckets...)
		if len(parts) == 0 {
			continue
		}
		marked := sql.Apply(sql.And, pinot.InSegments(parts), sql.Apply(sql.Eq, sql.Col(catalog.MarkerColumn), sql.Int(int64(catalog.MarkerRow))))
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

// asCaller sends the query as the caller. A caller whose rights do not name the
// storage tables is lent Decant's, but only for the views that they may read and
// the tables that they may read themselves.
func (r *storedRead) asCaller(broker *pinot.Client) (*storedReply, error) {
	forbidden := func(table pinot.TableName) bool {
		return storedIn(r.views, table) == nil && r.Access.Check(r.req.Context(), r.req.caller(), table) != nil
	}
	own, err := r.repeat(broker.As(r.req.caller()))
	if err != nil {
		return nil, err
	}
	denied := own.status == http.StatusForbidden || own.exception() == pinot.CodeDenied
	if !denied || len(r.views) == 0 || r.ReadsElsewhere || slices.ContainsFunc(r.Tables, forbidden) {
		return own, nil
	}
	defer own.close() // a refusal is read whole
	lent, err := r.repeat(broker)
	if err != nil || !r.MultiStage { // the text was printed from a query of one table
		return lent, err
	}
	// Only Pinot knows for certain which tables a text with joins or WITH reads. It says so
	// after the rows, so those of a large reply are dropped, and asked for again.
	dropped := lent.streaming()
	if dropped {
		err = lent.passTable(io.Discard)
	}
	lent.close()
	var read []pinot.TableName
	_ = json.Unmarshal(lent.fields["tablesQueried"], &read) // none is refused below
	switch {
	case err != nil:
		return nil, err
	case len(read) == 0 || slices.ContainsFunc(read, forbidden):
		return own, nil
	case dropped:
		return r.repeat(broker)
	}
	return lent, nil
}

// repeat sends the request with the restated SQL.
func (r *storedRead) repeat(client *pinot.Client) (*storedReply, error) {
	document := map[string]json.RawMessage{}
	maps.Copy(document, r.req.fields)
	document["sql"], _ = json.Marshal(r.SQL)
	path, parameters := "/query/sql", r.req.URL.Query()
	if r.req.route.MultiStage {
		path = "/query"
	}
	parameters.Del("sql")
	response, err := client.Ask(r.req.Context(), r.Tables[0], path, parameters, document)
	if err != nil {
		return nil, err
	}
	return openReply(response)
}
