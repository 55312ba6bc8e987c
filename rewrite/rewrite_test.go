package rewrite_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/rewrite"
)

// TestPlans runs the files in testdata/plans against a table t of ten daily
// segments from 2026-03-01, named d1 to d10. The commands are:
//
//	view [rows=N]   create the view in the input, built with N rows a day of the table's 1000
//	drop            drop every view
//	segment name=S [day=N] [remove]   replace, add or remove a segment
//	table [release=0.11] [realtime] [upsert] [nulls] [replicas=N]   change the table or the cluster
//	wait for=D      let time pass with no check
//	plan            print the plan of the query in the input
//	outcome         print only the first line of that, for each line of the input
//	reason          print the reason to forward with its detail, and any constants for the broker to fold
//	needs           print what must be known of the table, for each line of the input
//
// In queries, @N is midnight on day N in epoch milliseconds.
func TestPlans(t *testing.T) {
	datadriven.Walk(t, "testdata/plans", func(t *testing.T, path string) {
		w := newWorld(10, 1)
		datadriven.RunTest(t, path, w.run)
	})
}

func TestAPlanForAStreamNamesABoundedNumberOfSegments(t *testing.T) {
	w := newWorld(10, 300)
	w.inventory.Table.Configs[0].Type, w.inventory.Consuming = pinot.Realtime, []string{"consuming"}
	w.addView(t, "CREATE MATERIALIZED VIEW daily AS SELECT DATETRUNC('day', ts) AS d, SUM(x) AS total FROM t GROUP BY d", 10)
	for _, test := range []struct{ end, filter, needs string }{
		{"@7", "NOT $segmentName IN ('d1'", "sealed segments unchanged 100ms ago"},
		// A late row may be in a segment that began a moment ago.
		{"@8", "$segmentName IN ('consuming')", "everything unchanged 0s ago"},
	} {
		decision := w.decide(t, w.table(), fromDays.Replace("SELECT SUM(x) FROM t WHERE ts >= @1 AND ts < "+test.end))
		if plan := decision.String(); !strings.Contains(plan, test.filter) {
			t.Errorf("the plan up to %s lacks %s: %.600s", test.end, test.filter, plan)
		}
		if got := w.needs(decision); got != test.needs {
			t.Errorf("the plan up to %s needs %s, want %s", test.end, got, test.needs)
		}
	}
}

var day1 = timerange.At(time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC))

func midnight(day int) timerange.Instant {
	return day1 + timerange.Instant(day-1)*timerange.Instant(timerange.Day)
}

// days writes midnights as @N, and reads them back.
var toDays, fromDays = func() (*strings.Replacer, *strings.Replacer) {
	var to, from []string
	for day := 20; day > 0; day-- {
		millis, name := fmt.Sprint(int64(midnight(day))), fmt.Sprint("@", day)
		to, from = append(to, millis, name, "T00:00:00Z", ""), append(from, name, millis)
	}
	return strings.NewReplacer(to...), strings.NewReplacer(from...)
}()

// world is a table with its views.
type world struct {
	inventory freshness.Inventory
	settings  pinot.Settings
	views     []*catalog.Entry
	now       time.Time
	checked   time.Time
	hashes    catalog.Hash
}

func newWorld(days, segmentsPerDay int) *world {
	multiValue := false
	table := &pinot.Table{Name: "t", Configs: make([]pinot.TableConfig, 1), Schema: pinot.Schema{
		Dimensions: []pinot.Field{
			{Name: "k", Type: pinot.String}, {Name: "region", Type: pinot.String}, {Name: "n", Type: pinot.Int},
			{Name: "u", Type: pinot.String}, {Name: "tags", Type: pinot.String, SingleValue: &multiValue},
		},
		Metrics:   []pinot.Field{{Name: "x", Type: pinot.Int}, {Name: "y", Type: pinot.Double}},
		DateTimes: []pinot.Field{{Name: "ts", Type: pinot.Long, Format: "1:MILLISECONDS:EPOCH"}},
	}}
	table.Configs[0].Type, table.Configs[0].Segments.TimeColumn = pinot.Offline, "ts"
	w := &world{inventory: freshness.Inventory{Table: table}, now: midnight(days + 1).Time(), settings: pinot.Settings{
		Release: pinot.Release{Major: 1, Minor: 5}, DefaultLimit: 10, MaxLimit: 1<<31 - 1, HLLSize: 8,
		ExactDistinct: true, IgnoresCase: true, Zone: pinot.FixedZone(0),
	}}
	w.checked = w.now
	for day := 1; day <= days; day++ {
		for i := range segmentsPerDay {
			w.addSegment(strings.TrimSuffix(fmt.Sprintf("d%d_%d", day, i), "_0"), day)
		}
	}
	return w
}

func (w *world) addSegment(name string, day int) {
	w.hashes++
	w.inventory.Sealed = append(w.inventory.Sealed, freshness.Segment{Hash: w.hashes, Segment: pinot.Segment{
		Name: name, Type: w.inventory.Table.Configs[0].Type, Rows: 1000, Time: timerange.Range{Start: midnight(day), End: midnight(day + 1)},
	}})
}

func (w *world) addView(t testing.TB, statement string, rowsPerDay int) {
	t.Helper()
	script, err := sql.Parse(statement)
	if err != nil {
		t.Fatal(err)
	}
	create := script.Statement.(*sql.CreateView)
	table := w.inventory.Table
	compiled, err := define.Compile(t.Context(), create, define.Target{
		Name: pinot.TableName(create.Name.Name.Text), Inputs: []define.Input{{Name: table.Name, Table: table}}, Base: table,
		Settings: &w.settings, Now: timerange.At(w.now), OnlyStates: true,
	}, define.Offline{TypeOf: typeOf})
	if err != nil {
		t.Fatal(err)
	}
	view := compiled.View
	view.Storage.Table = view.Name + "_parts"
	entry := &catalog.Entry{View: view}
	status := freshness.Compare(entry, &w.inventory, nil)
	for step := range view.Bucket.Steps(status.Occupied.Hull()) {
		sources := status.Sources(step)
		entry.Buckets = append(entry.Buckets, &catalog.Bucket{
			MatchedRows: 1000 * int64(len(sources)),
			Range:       step, Built: timerange.At(w.now), Fingerprint: status.Fingerprint(step, sources, false), SourceRows: 1000 * int64(len(sources)),
			Parts: []catalog.Part{{Name: "p" + sources[0].Name[1:], Rows: int64(rowsPerDay * len(sources))}},
		})
	}
	w.views = append(w.views, entry)
}

// typeOf stands in for the probe: the keys of these views are conditions, JSON, times or text.
func typeOf(key sql.Expr) pinot.DataType {
	if rel.Predicate(key) {
		return pinot.Boolean
	}
	named := rel.ExtractedType(key)
	if named != "" {
		return named
	}
	if strings.Contains(key.String(), `"ts"`) {
		return pinot.Long
	}
	return pinot.String
}

func (w *world) table() *freshness.Table {
	table := &freshness.Table{Inventory: &w.inventory, Settings: &w.settings, Checked: w.checked}
	for _, view := range w.views {
		status := freshness.Compare(view, &w.inventory, nil)
		for i := range status.Compared {
			status.Compared[i].StaleSince = timerange.At(w.checked)
		}
		table.Views = append(table.Views, status)
	}
	return table
}

func (w *world) decide(t testing.TB, table *freshness.Table, text string) *rewrite.Decision {
	script, err := sql.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	if script.NotBasic != nil {
		t.Fatal(script.NotBasic)
	}
	request := rewrite.Request{Select: script.Statement.(*sql.Select), Options: rewrite.ReadOptions(script.Options, "", false), Now: w.now}
	return rewrite.Decide(context.Background(), request, func(name pinot.TableName) *freshness.Table {
		return map[pinot.TableName]*freshness.Table{"t": table}[name.Fold()]
	})
}

func (w *world) run(t *testing.T, d *datadriven.TestData) string {
	input := fromDays.Replace(d.Input)
	switch d.Cmd {
	case "view":
		rows := 10
		d.MaybeScanArgs(t, "rows", &rows)
		w.addView(t, input, rows)
	case "drop":
		w.views = nil
	case "segment":
		w.changeSegment(t, d)
	case "table":
		w.changeTable(t, d)
	case "wait":
		var wait time.Duration
		d.ScanArgs(t, "for", &wait)
		w.now = w.now.Add(wait)
	case "plan":
		return toDays.Replace(w.decide(t, w.table(), input).String())
	case "outcome":
		var out strings.Builder
		for line := range strings.SplitSeq(input, "\n") {
			step := w.decide(t, w.table(), line).Explain(nil)[0]
			fmt.Fprintf(&out, "%s\n    %s %s\n", line, step.Kind, step.Subject)
		}
		return toDays.Replace(out.String())
	case "reason":
		var out strings.Builder
		for line := range strings.SplitSeq(input, "\n") {
			decision := w.decide(t, w.table(), line)
			fmt.Fprintf(&out, "%s\n    %s: %s\n", line, decision.Miss.Code, decision.Miss.Detail)
			if decision.Unfolded != nil {
				fmt.Fprintf(&out, "    unless %s\n", decision.Unfolded.Query().SQL)
			}
		}
		return toDays.Replace(out.String())
	case "byname":
		var out strings.Builder
		for line := range strings.SplitSeq(input, "\n") {
			fmt.Fprintf(&out, "%s\n    %s\n", line, w.byName(t, line))
		}
		return toDays.Replace(out.String())
	case "needs":
		var out strings.Builder
		for line := range strings.SplitSeq(input, "\n") {
			fmt.Fprintf(&out, "%s\n    %s\n", line, w.needs(w.decide(t, w.table(), line)))
		}
		return toDays.Replace(out.String())
	default:
		t.Fatalf("unknown command %s", d.Cmd)
	}
	return ""
}

func (w *world) needs(decision *rewrite.Decision) string {
	if decision.Plan == nil {
		return "FORWARD " + string(decision.Miss.Code)
	}
	need := decision.Plan.Need
	scope := map[freshness.Scope]string{freshness.Everything: "everything", freshness.SealedOnly: "sealed segments"}[need.Scope]
	return fmt.Sprintf("%s unchanged %v ago", scope, w.now.Sub(need.Since))
}

func (w *world) changeSegment(t *testing.T, d *datadriven.TestData) {
	var name string
	var day int
	d.ScanArgs(t, "name", &name)
	d.MaybeScanArgs(t, "day", &day)
	w.inventory.Sealed = slices.DeleteFunc(w.inventory.Sealed, func(s freshness.Segment) bool { return s.Name == name })
	if !d.HasArg("remove") {
		w.addSegment(name, day)
	}
}

func (w *world) changeTable(t *testing.T, d *datadriven.TestData) {
	var release, replicas string
	d.MaybeScanArgs(t, "release", &release)
	d.MaybeScanArgs(t, "replicas", &replicas)
	if _, err := fmt.Sscanf(cmp.Or(release, "1.5"), "%d.%d", &w.settings.Release.Major, &w.settings.Release.Minor); err != nil {
		t.Fatal(err)
	}
	config := &w.inventory.Table.Configs[0]
	config.Segments.Replication = replicas
	if d.HasArg("realtime") {
		config.Type, w.inventory.Consuming = pinot.Realtime, []string{"consuming"}
	}
	config.Index.NullHandling = d.HasArg("nulls")
	if d.HasArg("upsert") {
		config.Upsert.Mode = "FULL"
	}
}
