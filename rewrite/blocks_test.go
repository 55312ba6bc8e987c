package rewrite_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/rewrite"
)

// TestBlocks runs the files in testdata/blocks against the table t of TestPlans, and these:
//
//	d (id INT, name STRING, weight INT, e_id INT)   which t.n refers to
//	e (id INT, label STRING)                        which d.e_id refers to
//
// It has the commands view, drop, segment and table of TestPlans, and:
//
//	rows types=(...) [daily] [lossless=(tables)]   create the view that stores rows in the input, with columns of those types
//	stale view=V day=N   make a bucket of such a view stale
//	plan                 print the plan of the multi-stage query in the input, less its guards
//	outcome              print the first line of that and what Pinot is left with, for each line of the input
func TestBlocks(t *testing.T) {
	datadriven.Walk(t, "testdata/blocks", func(t *testing.T, path string) {
		s := &starWorld{world: newWorld(10, 1), dimensions: map[pinot.TableName]*freshness.Inventory{
			"d": dimension("d", "id INT", "name STRING", "weight INT", "e_id INT"), "e": dimension("e", "id INT", "label STRING"),
		}}
		s.world.inventory.Rows = 10_000
		datadriven.RunTest(t, path, s.run)
	})
}

type starWorld struct {
	world      *world
	dimensions map[pinot.TableName]*freshness.Inventory
	rowViews   []*freshness.Status
}

func dimension(name pinot.TableName, columns ...string) *freshness.Inventory {
	table := &pinot.Table{Name: name, Configs: []pinot.TableConfig{{Type: pinot.Offline}}}
	for _, column := range columns {
		name, dataType, _ := strings.Cut(column, " ")
		table.Schema.Dimensions = append(table.Schema.Dimensions, pinot.Field{Name: name, Type: pinot.DataType(dataType)})
	}
	return &freshness.Inventory{Table: table, Rows: 50}
}

func (s *starWorld) run(t *testing.T, d *datadriven.TestData) string {
	input := fromDays.Replace(d.Input)
	var out strings.Builder
	switch d.Cmd {
	case "rows":
		s.addRowView(t, d)
	case "stale":
		var name string
		var day int
		d.ScanArgs(t, "view", &name)
		d.ScanArgs(t, "day", &day)
		i := slices.IndexFunc(s.rowViews, func(view *freshness.Status) bool { return string(view.Name) == name })
		s.rowViews[i].Compared[day-1].Cause = freshness.InputChanged
	case "plan":
		for line := range strings.Lines(s.decide(t, input).String()) {
			if !strings.HasPrefix(strings.TrimSpace(line), "guard") {
				out.WriteString(line)
			}
		}
	case "outcome":
		for line := range strings.SplitSeq(input, "\n") {
			fmt.Fprintf(&out, "%s\n%s", line, outcomeOf(s.decide(t, line)))
		}
	case "drop":
		s.rowViews = nil
		fallthrough
	default:
		return s.world.run(t, d)
	}
	return toDays.Replace(out.String())
}

func outcomeOf(decision *rewrite.Decision) string {
	if decision.Plan == nil {
		return fmt.Sprintf("    FORWARD %s: %s\n", decision.Miss.Code, decision.Miss.Detail)
	}
	text := fmt.Sprintf("    %s %s\n", decision.Plan.Mode(), decision.Plan.MainView().Name)
	if decision.Plan.Outer != nil {
		text += fmt.Sprintf("    %v\n", decision.Plan.Outer.Rest)
	}
	return text
}

func (s *starWorld) addRowView(t *testing.T, d *datadriven.TestData) {
	var types, lossless []string
	d.ScanArgs(t, "types", &types)
	d.MaybeScanArgs(t, "lossless", &lossless)
	script, err := sql.Parse(d.Input)
	if err != nil {
		t.Fatal(err)
	}
	create := script.Statement.(*sql.CreateView)
	name := pinot.TableName(create.Name.Name.Text)
	view := &catalog.View{Name: name, Base: "t", Query: create.QueryText, Storage: catalog.Storage{Table: name + "_parts"}}
	for i, item := range create.Query.Items {
		view.Columns = append(view.Columns, catalog.Column{Name: item.Alias.Text, Type: pinot.DataType(types[i])})
	}
	facts := &s.world.inventory
	status := &freshness.Status{Entry: &catalog.Entry{View: view}, Inventory: facts, Inputs: &freshness.Inputs{}, Occupied: timerange.Set{timerange.Always}}
	for _, mention := range sql.TraitsOf(create.Query).Tables {
		table := pinot.TableName(mention.Table.Name.Text)
		below := slices.IndexFunc(s.world.views, func(view *catalog.Entry) bool { return view.Name == table })
		switch {
		case below >= 0:
			s.world.views[below].LastPass = 1
			status.Inputs.Views = append(status.Inputs.Views, s.world.views[below])
		case table != "t":
			status.Inputs.Tables = append(status.Inputs.Tables, s.dimensions[table])
		case !d.HasArg("daily"):
			status.Inputs.Tables = append(status.Inputs.Tables, facts)
		}
	}
	view.MultiStage = status.Inputs.Views == nil
	if d.HasArg("daily") {
		view.Bucket = timerange.Grain{Width: timerange.Day}
		view.Time = &catalog.Time{Column: timeexpr.Column{Name: "ts", Type: pinot.Long, Unit: pinot.Millis}, Grain: view.Bucket}
		status.Occupied = timerange.Set{{Start: midnight(1), End: midnight(11)}}
	}
	var links []string
	if join, err := rewrite.JoinOf(status); err == nil {
		for _, link := range join.Links("t") {
			if slices.Contains(lossless, string(link.Child)) {
				links = append(links, link.String())
			}
		}
	}
	for step := range view.Bucket.Steps(status.Occupied.Hull()) {
		bucket := &catalog.Bucket{Range: step, Lossless: links, Parts: []catalog.Part{{Name: fmt.Sprint("p", len(status.Buckets)+1), Rows: 5}}}
		status.Buckets = append(status.Buckets, bucket)
		status.Compared = append(status.Compared, freshness.Bucket{Bucket: bucket})
	}
	s.rowViews = append(s.rowViews, status)
}

func (s *starWorld) decide(t *testing.T, text string) *rewrite.Decision {
	script, err := sql.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	table := s.world.table()
	table.Views = append(table.Views, s.rowViews...)
	views := &rewrite.Views{Table: func(name pinot.TableName) *freshness.Table {
		return map[pinot.TableName]*freshness.Table{"t": table}[name.Fold()]
	}}
	for _, status := range s.rowViews {
		summary, err := rewrite.Summarize(status, table)
		if err != nil {
			views.Unusable = append(views.Unusable, rewrite.Verdict{View: status.Name, Miss: reason.Of(err, reason.ByNameOnly)})
			continue
		}
		summary.Checked = s.world.checked
		views.Summaries = append(views.Summaries, summary)
	}
	request := rewrite.Request{Select: script.Query(), Options: rewrite.ReadOptions(script.Options, "", true), Now: s.world.now, Lookups: true}
	if !request.Options.MultiStage() {
		return views.Decide(t.Context(), request)
	}
	return views.DecideBlocks(t.Context(), request, false)
}
