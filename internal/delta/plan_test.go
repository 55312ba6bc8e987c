package delta

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// TestPlans prints how each table's changes reach a key, and the query for one value of the best key.
// The command view defines a plain view.
func TestPlans(t *testing.T) {
	w := newWorld(rand.New(rand.NewPCG(1, 1)), "x", "y", "z")
	for name := range w.now {
		w.now[name] = []row{{pinot.Whole(1), pinot.Whole(2), pinot.Text("k"), pinot.Whole(5)}, {pinot.Whole(2), pinot.Whole(3), pinot.Text("k"), pinot.Whole(5)}}
	}
	plain := map[string]*sql.Select{}
	resolve := func(name sql.TableName) (*Input, *sql.Select) { return w.inputs[name.Name.Text], plain[name.Name.Text] }
	datadriven.RunTest(t, "testdata/plans", func(t *testing.T, d *datadriven.TestData) string {
		definition, err := sql.ParseDefinition(d.Input)
		if err != nil {
			t.Fatal(err)
		}
		if d.Cmd == "view" {
			plain[d.CmdArgs[0].Key] = definition.Query
			return ""
		}
		plan, err := NewPlan(definition.Query, testFields, resolve)
		if err != nil {
			return "never patched: " + err.Error()
		}
		var out strings.Builder
		for _, name := range slices.Sorted(maps.Keys(w.inputs)) {
			input := w.inputs[name]
			route, found := plan.RouteOf(input)
			switch {
			case !found:
				fmt.Fprintf(&out, "%s: rebuild\n", name)
			case slices.ContainsFunc(plan.scans, func(s *scan) bool { return s.input == input }):
				fmt.Fprintf(&out, "%s: %+v\n", name, route)
			}
		}
		bound := Bound{Column: plan.Keys()[0], Values: Values{}}
		bound.Values.Add(w.now["x"][0][slices.Index(columnNames, bound.Column)])
		narrowed, err := plan.Narrow(t.Context(), w, Scope{bound}, Limits{MostValues: 10})
		if err != nil {
			t.Fatal(err)
		}
		return out.String() + narrowed.Query(true).String()
	})
}

func TestTextsThatPinotMisreadsAreNotWritten(t *testing.T) {
	for text, want := range map[string]bool{"O'Hara": true, "é😀": true, "": true, "a ": true, "a''b": false, "a\x00b": false} { //nolint:gocritic // the space at the end is the case
		if got := (Values{pinot.Text(text): true}).Writable(); got != want {
			t.Errorf("%q is writable: %v, want %v", text, got, want)
		}
	}
}

func TestNoKeyPartsTiedRows(t *testing.T) {
	w := newWorld(rand.New(rand.NewPCG(1, 1)), "x", "y")
	for window, want := range map[string][]string{
		"ROW_NUMBER() OVER (PARTITION BY link ORDER BY amount)":                                         {"link"},
		"SUM(amount) OVER (PARTITION BY link ORDER BY amount ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)": {"link"},
		"RANK() OVER (PARTITION BY link ORDER BY amount)":                                               {"id", "kind", "link"},
	} {
		definition, err := sql.ParseDefinition("SELECT t.link, t.id, y.kind FROM (SELECT link, id, amount, " + window +
			" AS place FROM x) AS t JOIN y ON t.amount = y.id WHERE place = 1")
		if err != nil {
			t.Fatal(err)
		}
		plan, err := NewPlan(definition.Query, testFields, w.resolve)
		if err != nil {
			t.Fatal(err)
		}
		if got := slices.Sorted(slices.Values(plan.Keys())); !slices.Equal(got, want) {
			t.Errorf("with %s the keys are %v, want %v", window, got, want)
		}
	}
}
