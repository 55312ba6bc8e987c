package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Delegate has Pinot run a whole query, in which the stored rows of views stand for their names.
type Delegate struct {
	leaf
	SQL        string
	MultiStage bool
	// Tables are those that SQL names in a FROM, storage tables included. The first picks the broker.
	Tables []pinot.TableName
	// ReadsElsewhere says that a function in SQL, such as lookUp, may read other tables.
	ReadsElsewhere bool
	// Views are those whose editions SQL reads. Their rows hold every change from before AsOf.
	Views []*catalog.Entry
	AsOf  timerange.Instant
}

// Call is how a caller sent a query, and whom a Delegate may ask while it runs that query.
type Call struct {
	Route  Route
	Caller pinot.Identity
	// Client has Decant's own rights.
	Client *pinot.Client
	// MayRead reports whether the caller may read all of a table.
	MayRead     func(pinot.TableName) bool
	PartMissing func(catalog.ID)
}

// Route is all of a request to a broker but its SQL and its caller.
type Route struct {
	Path       string
	Parameters url.Values
	Fields     map[string]json.RawMessage
}

// Reply is Pinot's reply to a Delegate.
type Reply struct {
	*pinot.Stream
	Of *Delegate
	// Confirm must pass, once the reply has been read to its end, for its rows to count.
	Confirm func() error
}

// Describe gives the query, and the views whose parts must be served.
func (d *Delegate) Describe() []Step {
	steps := []Step{{Kind: "delegate"}, {Kind: "query", Detail: d.SQL}}
	for _, view := range d.Views {
		steps = append(steps, guard(string(view.Name), "the broker serves every part, before the query and after it"))
	}
	return steps
}

// maxFailedReads is how many brokers may fail under one read, which may be the cause.
const maxFailedReads = 3

// Open asks the brokers in turn, until one serves the views whole. The caller closes the reply.
func (d *Delegate) Open(ctx context.Context, call Call) (reply *Reply, err error) {
	brokers := call.Client.EachBroker(d.Tables[0])
	if len(brokers) <= 1 {
		return d.openOn(ctx, call, call.Client) // which waits for a silent broker, as there is no other
	}
	failed := 0
	for _, broker := range brokers {
		if reply != nil {
			reply.Close()
		}
		reply, err = d.openOn(ctx, call, broker)
		if pinot.HasCode(err, pinot.CodeNoRoute) || err == nil && reply.Exception() == pinot.CodeNoRoute {
			continue // it serves other tenants
		}
		failed++
		if err == nil || failed == maxFailedReads {
			break
		}
	}
	return reply, err
}

// openOn reads from one broker, and checks the parts there before and after the query,
// since a broker skips a missing one silently. Both checks come before any row is sent on.
func (d *Delegate) openOn(ctx context.Context, call Call, broker *pinot.Client) (*Reply, error) {
	if err := d.checkParts(ctx, call, broker); err != nil {
		return nil, err
	}
	stream, err := d.send(ctx, call, broker)
	if err != nil {
		return nil, err
	}
	reply := &Reply{Stream: stream, Of: d, Confirm: func() error { return nil }}
	if !stream.Answers() {
		return reply, nil
	}

	// The URL may be a load balancer's, so the last check must reach the broker that replied.
	checked := pinot.OnBroker(ctx, stream.Broker())
	if stream.Streaming() { // only its end says which broker that is
		checked = pinot.OnOneBroker(ctx)
	}
	if err := d.checkParts(checked, call, broker); err != nil {
		stream.Close()
		return nil, err
	}
	reply.Confirm = func() error {
		if !stream.Answers() || !pinot.OnOtherBroker(checked, stream.Broker()) {
			return nil
		}
		return d.checkParts(pinot.OnBroker(ctx, stream.Broker()), call, broker)
	}
	return reply, nil
}

func (d *Delegate) checkParts(ctx context.Context, call Call, broker *pinot.Client) error {
	isMarker := sql.Apply(sql.Eq, sql.Col(catalog.MarkerColumn), sql.Int(int64(catalog.MarkerRow)))
	for _, view := range d.Views {
		parts := view.Parts()
		if len(parts) == 0 {
			continue
		}
		found, err := broker.Count(ctx, view.Storage.Table, sql.Apply(sql.And, catalog.InParts(parts...), isMarker))
		if err == nil && found == int64(len(parts)) {
			continue
		}
		call.PartMissing(view.ID)
		if err != nil {
			return fmt.Errorf("cannot check that the broker serves all of view %s: %w", view.Name, err)
		}
		return fmt.Errorf("the broker serves %d of the %d parts of view %s; the others are being rebuilt", found, len(parts), view.Name)
	}
	return nil
}

// send sends the query as the caller. A caller whose rights do not name the storage tables
// is lent Decant's, but only for the views that they may read and the tables that they may
// read themselves.
func (d *Delegate) send(ctx context.Context, call Call, broker *pinot.Client) (*pinot.Stream, error) {
	forbidden := func(table pinot.TableName) bool { return !d.stores(table) && !call.MayRead(table) }
	own, err := d.post(ctx, call.Route, broker.As(call.Caller))
	if err != nil {
		return nil, err
	}
	denied := own.Status == http.StatusForbidden || own.Exception() == pinot.CodeDenied
	if !denied || len(d.Views) == 0 || d.ReadsElsewhere || slices.ContainsFunc(d.Tables, forbidden) {
		return own, nil
	}
	defer own.Close() // a refusal has been read whole
	lent, err := d.post(ctx, call.Route, broker)
	if err != nil || !d.MultiStage { // the text was printed from a query of one table
		return lent, err
	}

	// Only Pinot knows for certain which tables a text with joins or WITH reads. It says so
	// after the rows, so those of a large reply are dropped, and asked for again.
	dropped := lent.Streaming()
	if dropped {
		err = lent.PassTable(io.Discard)
	}
	lent.Close()
	var read []pinot.TableName
	_ = json.Unmarshal(lent.Fields["tablesQueried"], &read) // none is refused below
	switch {
	case err != nil:
		return nil, err
	case len(read) == 0 || slices.ContainsFunc(read, forbidden):
		return own, nil
	case dropped:
		return d.post(ctx, call.Route, broker)
	}
	return lent, nil
}

// stores reports whether a table is the storage of one of the Views.
func (d *Delegate) stores(table pinot.TableName) bool {
	bare, _ := table.SplitType()
	return slices.ContainsFunc(d.Views, func(view *catalog.Entry) bool { return view.Storage.Table.Fold() == bare.Fold() })
}

func (d *Delegate) post(ctx context.Context, route Route, client *pinot.Client) (*pinot.Stream, error) {
	fields := map[string]json.RawMessage{}
	maps.Copy(fields, route.Fields)
	fields["sql"], _ = json.Marshal(d.SQL)                                              // a string always marshals
	response, err := client.Ask(ctx, d.Tables[0], route.Path, route.Parameters, fields) //nolint:bodyclose // the stream owns the body
	if err != nil {
		return nil, err
	}
	return pinot.OpenStream(response)
}
