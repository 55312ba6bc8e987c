package plan

import (
	"fmt"
	"strings"
	"testing"

	"decant/freshness"
	"decant/internal/sql"
	"decant/internal/timerange"
)

func TestStepsFollowTheTree(t *testing.T) {
	f := newFixture(t)
	view, recall := f.viewScan(), f.recall()
	// Edges that touch are listed as one.
	recall.Edges = []Extract{{Range: timerange.Range{Start: 1000, End: 2000}}, {Range: timerange.Range{Start: 2000, End: 3000}}}
	recall.Tail = &Extract{}
	recall.Otherwise = func() *TableScan {
		proof := &StillServed{Proof: freshness.Proof{Table: "t", Rows: 7, Where: sql.Col("held")}}
		return f.tableScan("all", proof, &NoneUnreachable{Table: "t", Where: sql.Col("hidden")})
	}
	root := f.finish(view, recall)
	root.Guards = []ResultGuard{SomeRowMatches}
	plan := &Plan{Root: root, Pieces: []Piece{{View: "v", WithNewer: true}, {}}}

	steps := plan.Steps(map[Node]Measure{view: {Rows: 5}})
	lines := strings.Split(strings.TrimSuffix(Print(steps), "\n"), "\n")
	// Each line is given by its beginning and its end.
	want := [][2]string{
		{"SPLIT_REWRITE v", ""},
		{"range ", ": view v + newer segments"},
		{"range ", ": base table"},
		{"finish: ", "COUNT(*)"},
		{"  guard result: some row matches", ""},
		{"  guard result: it has no value", ""},
		{"  merge: by ", ""},
		{"    scan view v: 2 parts", ""},
		{"      query storage: ", view.Legs()[0].Select.String()},
		{"      guard v: ", "at most 100 groups"},
		{"    recall t: ", "all of the extracts that are listed and the table is unchanged"},
		{"      extract t: ", timerange.Range{Start: 1000, End: 3000}.String()},
		{"      extract t: the consuming segments", ""},
		{"      scan table rest", ""},
		{"        query rest: ", recall.Rest.Legs[0].Select.String()},
		{"        guard t: Pinot has recorded no change", ""},
		{"      scan table all", ""},
		{"        query all: SELECT", ""},
		{"        proof t: 7 rows WHERE ", sql.Col("held").String()},
		{"        guard t: no row has ", sql.Col("hidden").String()},
	}
	if len(lines) != len(want) {
		t.Fatalf("got %d lines, want %d:\n%s", len(lines), len(want), Print(steps))
	}
	for i, line := range lines {
		if !strings.HasPrefix(line, want[i][0]) || !strings.HasSuffix(line, want[i][1]) {
			t.Errorf("got %q, want %q ... %q", line, want[i][0], want[i][1])
		}
		expect(t, fmt.Sprintf("%q has a measure", line), steps[i].Run != nil, steps[i].Kind == "scan view")
	}
}

func TestAPlanOfViewsAloneHasNoBase(t *testing.T) {
	f := newFixture(t)
	plan := &Plan{Root: f.finish(f.viewScan(), f.viewScan())}
	expect(t, "mode", plan.Mode(), Full)
	expect(t, "base", plan.Base(), nil)
	expect(t, "narrowed", plan.Narrowed(sql.Col("sampled")), plan)
}

func TestNarrowingFiltersTheBaseTableAndLeavesThePlanAsItWas(t *testing.T) {
	f := newFixture(t)
	filter := sql.Apply(sql.Eq, sql.Col("k"), sql.Str("a"))
	for _, base := range []Source{f.tableScan("all"), f.recall()} {
		plan := &Plan{Root: f.finish(f.viewScan(), base)}
		before := Print(plan.Steps(nil))
		narrow := plan.Narrowed(filter)

		// Extracts know no filter, so a Recall must give way to its scan.
		scan, ok := narrow.Root.Input.Sources[1].(*TableScan)
		if !ok {
			t.Fatalf("the base table is read by a %T", narrow.Root.Input.Sources[1])
		}
		expect(t, "table", scan.Table, "all")
		expect(t, "filter", scan.Legs[0].Select.Where.String(), filter.String())
		expect(t, "the first plan", Print(plan.Steps(nil)), before)
	}
}
