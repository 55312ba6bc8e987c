package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/storage/memory"
	"decant/internal/timerange"
)

// All the tests run this query. Each source has counts of a magnitude of its own, so a sum
// shows which sources were merged, and how often.
const countByKey = "SELECT k, COUNT(*) FROM t GROUP BY k ORDER BY k LIMIT 10"

const storageTable = "storage"

// fakeRuntime replies to each query by its table, and to each probe by its text. A query
// for which it has no reply fails as one of a missing table does.
type fakeRuntime struct {
	replies  map[pinot.TableName]*pinot.Result
	probes   map[string]*pinot.Result
	client   *pinot.Client // for the guards
	inMemory *memory.Scan
	extracts *memory.Scan
	withTail bool
	changed  bool
	busy     error

	mu sync.Mutex
	// events lists the tables that were asked, and the faults that were reported.
	events   []string
	reserved int // the queries that the last scan said it would send
	measures map[Node]Measure
}

func newRuntime(t *testing.T) *fakeRuntime {
	return &fakeRuntime{
		replies:  map[pinot.TableName]*pinot.Result{},
		probes:   map[string]*pinot.Result{"names": result(t, "STRING LONG", 0, `[]`)},
		measures: map[Node]Measure{},
	}
}

func (f *fakeRuntime) note(event string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, event)
}

func (f *fakeRuntime) history() string { return strings.Join(f.events, ", ") }

func (f *fakeRuntime) Contain(step func() error) error              { return step() }
func (f *fakeRuntime) Reserve(context.Context) (pinot.Meter, error) { return nil, f.busy }
func (f *fakeRuntime) InMemory(*ViewScan) *memory.Scan              { return f.inMemory }
func (f *fakeRuntime) Recall(*Recall) (*memory.Scan, bool)          { return f.extracts, f.withTail }
func (f *fakeRuntime) PartMissing(catalog.ID)                       { f.note("part missing") }
func (f *fakeRuntime) ProofFailed(table pinot.TableName)            { f.note("proof failed on " + string(table)) }

func (f *fakeRuntime) Unchanged(context.Context, *freshness.Inventory, freshness.Scope) bool {
	f.note("check")
	return !f.changed
}

func (f *fakeRuntime) Probe(_ context.Context, probe Probe) (*pinot.Result, error) {
	if reply, ok := f.probes[probe.SQL]; ok {
		return reply, nil
	}
	return nil, reason.UnsupportedQuery.Errorf("Pinot refuses %s", probe.SQL)
}

func (f *fakeRuntime) Ask(ctx context.Context, query pinot.Query) (*pinot.Result, error) {
	f.note("asked " + query.SQL)
	return f.Probe(ctx, Probe{Query: query})
}

func (f *fakeRuntime) AskStorage(_ context.Context, query pinot.Query) (*pinot.Result, error) {
	f.note(string(query.Table))
	if reply, ok := f.replies[query.Table]; ok {
		return reply, nil
	}
	return nil, &pinot.QueryError{Code: pinot.CodeNoTable}
}

func (f *fakeRuntime) OnOneBroker(ctx context.Context, _ pinot.TableName, queries int, read func(context.Context, Broker) error) error {
	f.reserved = queries
	return read(ctx, Broker{AsCaller: f.AskStorage, AsDecant: f.client})
}

func (f *fakeRuntime) Start(node Node) func(int) {
	return func(rows int) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.measures[node] = Measure{Rows: rows}
	}
}

// replyText is a broker's reply with columns of some types.
func replyText(types string, scanned int, rows string) string {
	columns, _ := json.Marshal(strings.Fields(types)) // strings always marshal
	return fmt.Sprintf(`{"resultTable":{"dataSchema":{"columnNames":%s,"columnDataTypes":%[1]s},"rows":%s},"exceptions":[],`+
		`"numDocsScanned":%d,"numServersQueried":1,"numServersResponded":1,"numSegmentsQueried":1}`, columns, rows, scanned)
}

func result(t *testing.T, types string, scanned int, rows string) *pinot.Result {
	t.Helper()
	reply := &pinot.Result{}
	must(t, json.Unmarshal([]byte(replyText(types, scanned, rows)), reply))
	return reply
}

// tableReply is the states of some rows of the base table, which all have the key a.
func tableReply(t *testing.T, rows int) *pinot.Result {
	return result(t, "STRING LONG", rows, fmt.Sprintf(`[["a",%d]]`, rows))
}

// viewReply has a=1 and b=2, and the markers of some parts. Its columns are the marker, the
// key, the stored rows and the base rows behind them.
func viewReply(t *testing.T, parts int) *pinot.Result {
	return result(t, "INT STRING LONG DOUBLE", 2+parts, fmt.Sprintf(`[[1,"null",%d,0.0],[0,"a",1,1.0],[0,"b",1,2.0]]`, parts))
}

// brokerCounting gives a client of a broker that counts some rows, whatever it is asked.
func brokerCounting(t *testing.T, rows int) *pinot.Client {
	return clientOf(t, func(w http.ResponseWriter, _ *http.Request) { writeCount(w, rows) })
}

func writeCount(w http.ResponseWriter, rows int) {
	_, _ = fmt.Fprint(w, replyText("LONG", rows, fmt.Sprintf("[[%d]]", rows)))
}

func clientOf(t *testing.T, broker http.HandlerFunc) *pinot.Client {
	server := httptest.NewServer(broker)
	t.Cleanup(server.Close)
	address := &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
	client := pinot.NewClient(pinot.Config{Controller: address, Brokers: []*url.URL{address}, Authorization: "decant"})
	t.Cleanup(client.Close)
	return client
}

// fixture makes the nodes of plans for countByKey.
type fixture struct {
	program   *merge.Program
	view      *catalog.View
	source    merge.Source
	inventory *freshness.Inventory
}

func newFixture(t *testing.T) fixture {
	script, err := sql.Parse(countByKey)
	must(t, err)
	table := &pinot.Table{Name: "t", Schema: pinot.Schema{Dimensions: []pinot.Field{{Name: "k", Type: pinot.String}}}}
	block, err := rel.Bind(script.Statement.(*sql.Select), table, rel.Dialect{})
	must(t, err)
	program, err := merge.Compile(block, aggregate.Mode{})
	must(t, err)
	view := &catalog.View{
		Name: "v", Base: "t", Storage: catalog.Storage{Table: storageTable},
		Keys:   []catalog.Key{{Column: "k", Type: pinot.String}},
		States: []catalog.State{{Kind: aggregate.Rows, Columns: []string{"n"}}},
		Time:   &catalog.Time{Column: timeexpr.Column{Name: "ts", Type: pinot.Long, Unit: pinot.Millis}, Key: -1},
	}
	total := sql.Fn("SUM", sql.Col("n"))
	source := merge.Source{Keys: []sql.Expr{sql.Col("k")}, Reads: []merge.Read{{Cells: []sql.Expr{total}, Rows: total, Rollup: true}}}
	return fixture{program: program, view: view, source: source, inventory: &freshness.Inventory{Table: table}}
}

// viewScan reads two parts.
func (f fixture) viewScan() *ViewScan {
	parts := []catalog.Part{{Name: "p1"}, {Name: "p2"}}
	return &ViewScan{View: f.view, Parts: parts, Span: timerange.Range{End: 1000}, Program: f.program, Source: f.source, MaxGroups: 100}
}

func (f fixture) tableScan(table pinot.TableName, guards ...TableGuard) *TableScan {
	return &TableScan{Table: table, Legs: f.program.Legs(f.program.FromRows(table, nil, true), 100), Guards: guards}
}

// recall reads the table "rest" beside its extracts, and otherwise the table "all".
func (f fixture) recall() *Recall {
	return &Recall{
		Inventory: f.inventory, MaxGroups: 100,
		Rest:      f.tableScan("rest", &Unchanged{Inventory: f.inventory}),
		Otherwise: func() *TableScan { return f.tableScan("all") },
	}
}

func (f fixture) finish(sources ...Source) *Finish {
	return &Finish{Input: &Merge{Program: f.program, Sources: sources}, Names: Probe{Query: pinot.Query{SQL: "names"}}}
}

// memoryScan stands for some base rows, which all have the key a.
func (f fixture) memoryScan(t *testing.T, rows int64) *memory.Scan {
	row := memory.ExtractRow{Keys: []pinot.Value{pinot.Text("a")}, States: [][]pinot.Value{{pinot.Whole(rows)}}, First: 1e12, Last: 1e12}
	extract, err := memory.NewExtract(f.view, []memory.ExtractRow{row})
	must(t, err)
	store := memory.NewStore(memory.Config{Budget: 1 << 20})
	scan := store.PrepareExtracts(f.view, []*memory.Extract{extract}, nil, f.program, f.source, pinot.Zone{})
	if scan == nil {
		t.Fatal("memory cannot run the scan")
	}
	return scan
}

// outcome writes rows as "a=1 b=2", and an error as its reason's code.
func outcome(rows *Rows, err error) string {
	if err != nil {
		return string(reason.Of(err, reason.QueryFailed).Code)
	}
	var groups []string
	for _, row := range rows.Cells {
		groups = append(groups, fmt.Sprintf("%s=%d", row[0].Value.Text(), row[1].Value.Int()))
	}
	return strings.Join(groups, " ")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (*fakeRuntime) InTime(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithCancel(ctx)
}
