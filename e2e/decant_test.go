package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/sql"
	"decant/internal/verify/answers"
)

// decant is a running Decant. Its views are dropped when its test ends.
type decant struct {
	*app.App
	*cluster
	config app.Config
	stop   func()

	mu      sync.Mutex
	created []string
}

// startDecant runs Decant on free ports, with short waits and no parts in memory.
func (c *cluster) startDecant(t testing.TB, edits ...func(*app.Config)) *decant {
	t.Helper()
	config := app.Defaults(c.controller)
	config.DataDir, config.Listen, config.AdminListen = t.TempDir(), "127.0.0.1:0", "127.0.0.1:0"
	config.PollInterval, config.Debounce = 500*time.Millisecond, 200*time.Millisecond
	config.FreshnessWait = 3 * time.Second // so that a busy machine does not turn hits into misses
	config.Memory = 0                      // so that a test knows where a view is read from
	config.LearnCosts = false              // since no plan pays on tables as small as these
	config.Credentials = c.header.Get("Authorization")
	config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	for _, edit := range edits {
		edit(&config)
	}
	d := &decant{cluster: c, config: config}
	d.start(t)
	t.Cleanup(func() {
		defer func() { d.stop() }()
		d.dropViews(t)
	})
	return d
}

// onZooKeeper keeps the catalog in Pinot's ZooKeeper, where every test that does so shares it.
func (c *cluster) onZooKeeper(config *app.Config) { config.ZK = c.zooKeeper }

// takeDDLOnBroker lets the port for queries take changes too.
func takeDDLOnBroker(config *app.Config) { config.DDLOnBroker = true }

func (d *decant) start(t testing.TB) {
	t.Helper()
	started, err := app.Start(d.config)
	must(t, err)
	d.App, d.stop = started, sync.OnceFunc(started.Close)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	must(t, d.Ready(ctx))
}

// restart stops Decant and starts it again on the same catalog.
func (d *decant) restart(t testing.TB) {
	t.Helper()
	d.stop()
	d.start(t)
}

func (d *decant) dropViews(t testing.TB) {
	t.Helper()
	for _, name := range d.created {
		_, _ = answers.Ask(context.Background(), http.DefaultClient, d.AdminURL+"/sql", // it may have been stopped
			answers.Query{SQL: "DROP MATERIALIZED VIEW IF EXISTS " + name + " CASCADE", Header: d.header})
	}
}

// routeFor is where a user sends a statement: changes go to the admin port, and all else to the port for queries.
func (d *decant) routeFor(statement string) string {
	if sql.KindOf(sql.Parse(statement)).ChangesViews() {
		return d.AdminURL + "/sql"
	}
	return d.QueryURL + "/query/sql"
}

// query sends a query or a statement to Decant.
func (d *decant) query(t testing.TB, query answers.Query) *answers.Reply {
	t.Helper()
	return d.askAt(t, d.routeFor(query.SQL), query)
}

var createdView = regexp.MustCompile(`(?i)^\s*CREATE\s+MATERIALIZED\s+VIEW\s+(?:IF\s+NOT\s+EXISTS\s+)?([\w.]+)`)

// exec runs a statement that must succeed.
func (d *decant) exec(t testing.TB, format string, args ...any) *answers.Reply {
	t.Helper()
	statement := fmt.Sprintf(format, args...)
	if match := createdView.FindStringSubmatch(statement); match != nil {
		d.mu.Lock()
		d.created = append(d.created, match[1])
		d.mu.Unlock()
	}
	reply := d.query(t, answers.Query{SQL: statement})
	if err := reply.Err(); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
	return reply
}

// build creates a view with a name of its own, and waits until it is built. The
// definition is all that follows the name.
func (d *decant) build(t testing.TB, format string, args ...any) (name string) {
	t.Helper()
	name = unique("v")
	d.exec(t, "CREATE MATERIALIZED VIEW %s %s", name, fmt.Sprintf(format, args...))
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", name)
	return name
}

// compare asks Decant and the broker. Rows must be in one order if the query has ORDER BY.
func (d *decant) compare(t testing.TB, query answers.Query) (*answers.Reply, error) {
	t.Helper()
	got, want := d.query(t, query), d.ask(t, query)
	err := answers.Diff(got, want, answers.Tolerance{AnyOrder: !strings.Contains(strings.ToUpper(query.SQL), "ORDER BY")})
	if err != nil {
		err = fmt.Errorf("%s\n%s: %w", query.SQL, got.Result(), err)
	}
	return got, err
}

// outcome is compare, and also fails unless the X-Decant-Result header contains result.
func (d *decant) outcome(t testing.TB, query answers.Query, result string) (*answers.Reply, error) {
	t.Helper()
	began := time.Now()
	got, err := d.compare(t, query)
	// A view gets half of the broker's timeout, which a busy machine can take.
	if err == nil && !strings.Contains(got.Result(), result) && strings.Contains(got.Result(), "query_failed") && time.Since(began) > 4*time.Second {
		got, err = d.compare(t, query)
	}
	if err == nil && !strings.Contains(got.Result(), result) {
		query.SQL = "EXPLAIN REWRITE " + query.SQL
		err = fmt.Errorf("%s\ngot %s, want %s: %.2000s", query.SQL, got.Result(), result, fmt.Sprint(d.query(t, query).ResultTable.Rows))
	}
	return got, err
}

// rewritten is the result of a query that a view answered, in either mode.
const rewritten = "_REWRITE"

// expect checks that a query gets the broker's answer, with a result such as
// rewritten, "FULL_REWRITE" or "column_missing".
func (d *decant) expect(t testing.TB, result, format string, args ...any) *answers.Reply {
	t.Helper()
	got, err := d.outcome(t, answers.Query{SQL: fmt.Sprintf(format, args...)}, result)
	if err != nil {
		t.Error(err)
	}
	return got
}

// settle waits until expect would pass, as it must soon after a change.
func (d *decant) settle(t testing.TB, result, format string, args ...any) {
	t.Helper()
	eventually(t, func() error {
		_, err := d.outcome(t, answers.Query{SQL: fmt.Sprintf(format, args...)}, result)
		return err
	})
}

// viewDetail is the reply of GET /materializedViews/{name}.
type viewDetail struct {
	Definition struct {
		ValidPartitions, StalePartitions, TotalPartitions int
		StorageTableName                                  string
	}
	Runtime struct {
		WatermarkMs int64
		Errors      []string
		Partitions  []struct {
			BucketStartMs, LastRefreshTime, CRC, Rows, SourceRows int64
			State, StaleBecause                                   string
			SegmentCount, AddedSegmentCount                       int
		}
	}
}

func (d *decant) describe(t testing.TB, view string) viewDetail {
	t.Helper()
	var status int
	var body []byte
	eventually(t, func() error { // Decant may have yet to get over a fault
		status, body = send(t, http.MethodGet, d.AdminURL+"/materializedViews/"+view+"_OFFLINE", d.header, nil)
		return unless(status != http.StatusServiceUnavailable, "describe %s: %s", view, body)
	})
	if status != http.StatusOK {
		t.Fatalf("describe %s: HTTP %d: %s", view, status, body)
	}
	var detail viewDetail
	must(t, json.Unmarshal(body, &detail))
	return detail
}

// awaitBuckets waits until a view has that many valid and stale buckets.
func (d *decant) awaitBuckets(t testing.TB, view string, valid, stale int) {
	t.Helper()
	eventually(t, func() error {
		got := d.describe(t, view)
		return unless(got.Definition.ValidPartitions == valid && got.Definition.StalePartitions == stale,
			"view %s: want %d valid and %d stale buckets, got %+v", view, valid, stale, got.Runtime)
	})
}
