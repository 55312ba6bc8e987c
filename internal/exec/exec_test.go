package exec

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/access"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
)

// fakePinot has a table t in which key number i has one row, with x = i.
type fakePinot struct {
	keys atomic.Int64
	legs atomic.Int64 // that it was sent
	// silent has the servers report no segments.
	silent atomic.Bool
}

func (f *fakePinot) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct{ SQL string }
	_ = json.NewDecoder(r.Body).Decode(&request) // anything else is answered as a probe
	schema, rows := `"columnNames":["k","sum(x)"],"columnDataTypes":["STRING","DOUBLE"]`, []string{}
	if strings.Contains(request.SQL, "decant_0") {
		f.legs.Add(1)
		schema = `"columnNames":["decant_0","decant_1","decant_2"],"columnDataTypes":["STRING","LONG","DOUBLE"]`
		for i := range f.keys.Load() {
			rows = append(rows, fmt.Sprintf(`["key%d",1,%[1]d.0]`, i))
		}
	}
	segments := 1
	if f.silent.Load() {
		segments = 0
	}
	_, _ = fmt.Fprintf(w, `{"resultTable":{"dataSchema":{%s},"rows":[%s]},"exceptions":[],"numServersQueried":1,"numServersResponded":1,"numSegmentsQueried":%d}`,
		schema, strings.Join(rows, ","), segments)
}

func newExecutor(t *testing.T, budget pinot.ByteSize, keys int64) (*Executor, *fakePinot) {
	fake := &fakePinot{}
	fake.keys.Store(keys)
	server := httptest.NewServer(fake)
	t.Cleanup(server.Close)
	client := pinot.NewClient(pinot.Config{Controller: &url.URL{}, Brokers: []*url.URL{{Scheme: "http", Host: server.Listener.Addr().String()}}})
	t.Cleanup(client.Close)
	frozen := func() time.Time { return time.Unix(1e9, 0) }
	return New(Config{Client: client, Access: access.NewChecker(client, frozen), Budget: budget, Log: slog.New(slog.DiscardHandler)}), fake
}

// topKey is a plan that merges every group of the base table to find the largest.
func topKey(t *testing.T) Request {
	const text = "SELECT k, SUM(x) FROM t GROUP BY k ORDER BY 2 DESC LIMIT 1"
	script, err := sql.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	table := &pinot.Table{Name: "t", Schema: pinot.Schema{Dimensions: []pinot.Field{{Name: "k", Type: pinot.String}, {Name: "x", Type: pinot.Int}}}}
	bound, err := rel.Bind(script.Statement.(*sql.Select), table, rel.Dialect{})
	if err != nil {
		t.Fatal(err)
	}
	program, err := merge.Compile(bound, aggregate.Mode{})
	if err != nil {
		t.Fatal(err)
	}
	base := &plan.TableScan{Table: "t", Legs: program.Legs(program.FromRows("t", nil, true), 100_000)}
	root := &plan.Finish{Input: &plan.Merge{Program: program, Sources: []plan.Source{base}}, Names: plan.Probe{Query: pinot.Query{Table: "t", SQL: text}}}
	return Request{Timeout: time.Minute, Plan: &plan.Plan{
		Root: root, Table: "t", MaxGroups: 100_000, Inventory: &freshness.Inventory{Table: table},
		Settings: &pinot.Settings{Release: pinot.Release{Major: 1, Minor: 5}},
	}}
}

func TestOnlySingleStageTypesNeedASegment(t *testing.T) {
	e, fake := newExecutor(t, 16<<20, 1)
	fake.silent.Store(true)
	for multiStage, trusted := range map[string]bool{"true": true, "false": false} {
		query := pinot.Query{Table: "t", SQL: "SELECT k FROM t", Options: pinot.Options{pinot.OptionMultiStage: multiStage}}
		if _, err := e.probes.ask(t.Context(), e.Client, topKey(t).Plan, query); (err == nil) != trusted {
			t.Errorf("with useMultistageEngine=%s: %v", multiStage, err)
		}
	}
}

func TestAPlanThatDoesNotFitBesideOthersIsNotStarted(t *testing.T) {
	e, fake := newExecutor(t, 16<<20, 10_000)
	var open []*Result
	for {
		result, err := e.Run(t.Context(), topKey(t))
		if err != nil {
			if code := reason.Of(err, reason.QueryFailed).Code; code != reason.MemoryBusy {
				t.Fatalf("got %s: %v", code, err)
			}
			break
		}
		open = append(open, result)
		if got := result.Cells[0][0].Value.Text(); got != "key9999" || len(open) > 4 {
			t.Fatalf("result %d within the budget is %s", len(open), got)
		}
	}
	if len(open) == 0 || fake.legs.Load() != int64(len(open)) {
		t.Fatalf("Pinot was sent %d legs for %d plans that fitted", fake.legs.Load(), len(open))
	}
	open[0].Close()
	if _, err := e.Run(t.Context(), topKey(t)); err != nil {
		t.Errorf("once a result is closed: %v", err)
	}
}

func TestAPlanThatOutgrowsTheBudgetIsStoppedAndGivesItsMemoryBack(t *testing.T) {
	e, fake := newExecutor(t, 4<<20, 10)
	result, err := e.Run(t.Context(), topKey(t))
	if err != nil {
		t.Fatal(err)
	}
	result.Close()
	// The groups of the first outgrow the budget, and the very reply of the second.
	for _, keys := range []int64{10_000, 50_000} {
		fake.keys.Store(keys)
		if _, err := e.Run(t.Context(), topKey(t)); !errors.Is(err, pinot.ErrGroupsLost) || e.budget.used != 0 {
			t.Errorf("%d keys: got %v, and %d bytes are still counted", keys, err, e.budget.used)
		}
	}
}

func TestOnlyOnePlanOfAnUnknownShapeIsGivenTheBenefitOfTheDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, f, p := &budget{size: 16 << 20}, newForecasts(), topKey(t).Plan
		p.Root.Input.Sources = slices.Insert(p.Root.Input.Sources, 0, plan.Source(&plan.ViewScan{Parts: []catalog.Part{{Rows: 1_000_000}}}))
		admitted := func() (accounts []*account) {
			for range 10 {
				if a, err := f.admit(t.Context(), b, p); err == nil {
					accounts = append(accounts, a)
				}
			}
			return accounts
		}
		cold := admitted()
		if len(cold) != 2 {
			t.Fatalf("%d plans were admitted, want the first and one with room for the worst case", len(cold))
		}
		f.learn(p, 10_000, nil)
		if warm := admitted(); len(warm) != 10 {
			t.Errorf("%d of 10 plans were admitted once the shape was known to be small", len(warm))
		}
	})
}

func liveHeap() pinot.ByteSize {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return pinot.ByteSize(stats.HeapAlloc)
}

func TestChargesCoverWhatAReplyAndItsGroupsHold(t *testing.T) {
	e, _ := newExecutor(t, DefaultBudget, 30_000)
	plan := topKey(t).Plan
	var charged pinot.ByteSize
	meter := func(size pinot.ByteSize) error {
		charged += size
		return nil
	}
	before := liveHeap()
	reply, err := e.Client.Query(t.Context(), pinot.Query{SQL: plan.Base().Legs[0].Select.String(), Meter: meter})
	if err != nil {
		t.Fatal(err)
	}
	groups := plan.Program().NewGroups()
	groups.Meter = meter
	if err := groups.Add(plan.Base().Legs[0], reply, pinot.Zone{}); err != nil {
		t.Fatal(err)
	}
	if held := liveHeap() - before; charged < held || charged > 3*held {
		t.Errorf("%d bytes were charged for the %d that are held", charged, held)
	}
	runtime.KeepAlive(reply)
	runtime.KeepAlive(groups)
}

func TestAPanicInANodeIsAReasonToForward(t *testing.T) {
	e, _ := newExecutor(t, DefaultBudget, 10)
	request := topKey(t)
	base := request.Plan.Base()
	base.Legs = append([]*merge.Leg{nil}, base.Legs...) // the first is read on a goroutine of its own
	_, err := e.Run(t.Context(), request)
	if err == nil || reason.Of(err, reason.QueryFailed).Code != reason.InternalError || e.budget.used != 0 {
		t.Errorf("got %v, and %d bytes are still counted", err, e.budget.used)
	}
}
