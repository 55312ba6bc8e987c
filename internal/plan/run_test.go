package plan

import (
	"context"
	"errors"
	"testing"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/sql"
)

func TestAViewAndWhatItLacksAreMergedByGroup(t *testing.T) {
	f, rt := newFixture(t), newRuntime(t)
	rt.replies[storageTable] = viewReply(t, 2)
	rt.replies["t"] = tableReply(t, 10)
	view, table := f.viewScan(), f.tableScan("t")
	root := f.finish(view, table)

	rows, err := root.Run(t.Context(), rt)
	must(t, err)
	expect(t, "rows", outcome(rows, nil), "a=11 b=2")
	expect(t, "base rows", rows.Matched, 13)
	expect(t, "rows scanned, without the markers", rows.Stats.DocsScanned, 12)
	expect(t, "memory was used", rows.FromMemory || rows.Recalled, false)
	for node, want := range map[Node]int{root: 2, root.Input: 2, view: 2, table: 10} {
		expect(t, "rows of "+node.Describe()[0].Kind, rt.measures[node].Rows, want)
	}
}

func TestAViewInMemoryAsksNoBroker(t *testing.T) {
	f, rt := newFixture(t), newRuntime(t)
	rt.inMemory = f.memoryScan(t, 100)
	rows, err := f.finish(f.viewScan()).Run(t.Context(), rt)
	must(t, err)
	expect(t, "rows", outcome(rows, nil), "a=100")
	expect(t, "events", rt.history(), "")
	expect(t, "from memory", rows.FromMemory, true)
	expect(t, "recalled", rows.Recalled, false)
}

func TestAViewScanGivesAllOfItsRowsOrFails(t *testing.T) {
	for name, test := range map[string]struct {
		reply     *pinot.Result
		maxGroups int
		want      func(error) bool
		events    string
	}{
		"a marker is missing": {viewReply(t, 1), 100, func(err error) bool { return errors.Is(err, merge.ErrPartMissing) }, "storage, part missing"},
		"the table is gone":   {nil, 100, func(err error) bool { return pinot.HasCode(err, pinot.CodeNoTable) }, "storage, part missing"},
		"the reply is full":   {viewReply(t, 2), 0, func(err error) bool { return errors.Is(err, pinot.ErrGroupsLost) }, "storage"},
	} {
		f, rt := newFixture(t), newRuntime(t)
		if test.reply != nil {
			rt.replies[storageTable] = test.reply
		}
		scan := f.viewScan()
		scan.MaxGroups = test.maxGroups
		if _, err := f.finish(scan).Run(t.Context(), rt); !test.want(err) {
			t.Errorf("%s: got %v", name, err)
		}
		expect(t, name, rt.history(), test.events)
	}
}

func TestARowFilterRefusesTheReply(t *testing.T) {
	f, rt := newFixture(t), newRuntime(t)
	rt.replies["t"] = tableReply(t, 10)
	rt.replies["t"].RowFilters = true
	expect(t, "outcome", outcome(f.finish(f.tableScan("t")).Run(t.Context(), rt)), string(reason.AccessDenied))
}

func TestATableScanMergesNothingUnlessItsGuardHolds(t *testing.T) {
	f := newFixture(t)
	status := &freshness.Status{Entry: &catalog.Entry{View: f.view}, Inventory: f.inventory}
	served := &StillServed{Proof: status.Proof(nil)}
	served.Proof.Rows = 7
	reachable := &NoneUnreachable{Table: "t", Where: sql.Apply(sql.IsNull, sql.Col("k"))}
	unchanged := &Unchanged{Inventory: f.inventory}
	for name, test := range map[string]struct {
		guard   TableGuard
		counted int
		changed bool
		miss    reason.Code
		events  string
		queries int
	}{
		"the proof holds":         {guard: served, counted: 7, events: "t", queries: 2},
		"the proof lacks a row":   {guard: served, counted: 6, miss: reason.DataChanged, events: "t, proof failed on t", queries: 2},
		"the proof has one more":  {guard: served, counted: 8, miss: reason.DataChanged, events: "t, proof failed on t", queries: 2},
		"all rows can be reached": {guard: reachable, events: "t", queries: 2},
		"one row cannot":          {guard: reachable, counted: 1, miss: reason.NullHandling, events: "t", queries: 2},
		"the table is unchanged":  {guard: unchanged, events: "t, check", queries: 1},
		"the table has changed":   {guard: unchanged, changed: true, miss: reason.DataChanged, events: "t, check", queries: 1},
	} {
		t.Run(name, func(t *testing.T) {
			rt := newRuntime(t)
			rt.replies["t"] = tableReply(t, 10)
			rt.client = brokerCounting(t, test.counted)
			rt.changed = test.changed
			states := &States{Groups: f.program.NewGroups()}

			var miss reason.Code
			if err := f.tableScan("t", test.guard).AddTo(t.Context(), rt, states); err != nil {
				miss = reason.Of(err, reason.QueryFailed).Code
			}
			expect(t, "reason", miss, test.miss)
			expect(t, "nothing is merged", states.Groups.Empty(), test.miss != "")
			expect(t, "events", rt.history(), test.events)
			expect(t, "queries announced", rt.reserved, test.queries)
		})
	}
}

// The extracts hold 100 rows and the rest 10. All of the table has 1000.
func TestARecallCountsEachRowOnce(t *testing.T) {
	for name, test := range map[string]struct {
		arrange      func(*fakeRuntime, *Recall)
		want, events string
		recalled     bool
	}{
		"beside the rest":       {func(*fakeRuntime, *Recall) {}, "a=110", "rest, check", true},
		"with no rest":          {func(_ *fakeRuntime, r *Recall) { r.Rest = nil }, "a=100", "", true},
		"with the tail":         {func(rt *fakeRuntime, _ *Recall) { rt.withTail = true }, "a=100", "", true},
		"an extract is missing": {func(rt *fakeRuntime, _ *Recall) { rt.extracts = nil }, "a=1000", "all", false},
		"the table changes":     {func(rt *fakeRuntime, _ *Recall) { rt.changed = true }, "a=1000", "rest, check, all", false},
		"the rest fails":        {func(rt *fakeRuntime, _ *Recall) { delete(rt.replies, "rest") }, string(reason.QueryFailed), "rest", false},
	} {
		t.Run(name, func(t *testing.T) {
			f, rt := newFixture(t), newRuntime(t)
			rt.extracts = f.memoryScan(t, 100)
			rt.replies["rest"] = tableReply(t, 10)
			rt.replies["all"] = tableReply(t, 1000)
			recall := f.recall()
			test.arrange(rt, recall)

			rows, err := f.finish(recall).Run(t.Context(), rt)
			expect(t, "outcome", outcome(rows, err), test.want)
			expect(t, "events", rt.history(), test.events)
			expect(t, "recalled", err == nil && rows.Recalled, test.recalled)
		})
	}
}

func TestAPlanThatFailsInACheapStepReadsNothing(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(*fakeRuntime, *Finish)
		want    reason.Code
	}{
		"the names are refused":  {func(_ *fakeRuntime, f *Finish) { f.Names.SQL = "bad" }, reason.UnsupportedQuery},
		"the types are refused":  {func(_ *fakeRuntime, f *Finish) { f.Types.SQL = "bad" }, reason.UnsupportedQuery},
		"it is not accepted":     {func(_ *fakeRuntime, f *Finish) { f.Accepted.SQL = "bad" }, reason.UnsupportedQuery},
		"it has further columns": {func(_ *fakeRuntime, f *Finish) { f.Types.SQL = "names" }, reason.ResultUnsure},
		"there is no memory":     {func(rt *fakeRuntime, _ *Finish) { rt.busy = reason.MemoryBusy.Errorf("busy") }, reason.MemoryBusy},
	} {
		f, rt := newFixture(t), newRuntime(t)
		root := f.finish(f.tableScan("t"))
		test.arrange(rt, root)
		expect(t, name, outcome(root.Run(t.Context(), rt)), string(test.want))
		expect(t, name+": events", rt.history(), "")
	}
}

func TestTheProbeIsTheAnswerWhenNoRowMatches(t *testing.T) {
	f, rt := newFixture(t), newRuntime(t)
	rt.probes["names"] = result(t, "STRING LONG", 0, `[["as Pinot wrote it",0]]`)
	rt.replies["t"] = result(t, "STRING LONG", 0, `[]`)
	rows, err := f.finish(f.tableScan("t")).Run(t.Context(), rt)
	must(t, err)
	if len(rows.Cells) != 0 || len(rows.Verbatim) != 1 || string(rows.Verbatim[0][0]) != `"as Pinot wrote it"` {
		t.Errorf("got cells %v and verbatim rows %s", rows.Cells, rows.Verbatim)
	}
}

func TestAResultGuardRefusesOnlyWhatItNames(t *testing.T) {
	for _, test := range []struct {
		guard        ResultGuard
		types        string
		passes, fail string
		want         reason.Code
	}{
		{SomeRowMatches, "STRING LONG", `[["a",1]]`, `[]`, reason.ResultUnsure},
		{SomeKeyHasBytes, "BYTES LONG", `[["",1],["ff",1]]`, `[["",1]]`, reason.ResultUnsure},
		{NothingIsNull, "STRING LONG", `[["a",1]]`, `[["a",1],[null,1]]`, reason.NullHandling},
	} {
		f, rt := newFixture(t), newRuntime(t)
		rt.probes["names"] = result(t, test.types, 0, `[]`)
		root := f.finish(f.tableScan("t"))
		root.Guards = []ResultGuard{test.guard}

		rt.replies["t"] = result(t, test.types, 0, test.passes)
		if _, err := root.Run(t.Context(), rt); err != nil {
			t.Errorf("%s, for %s: %v", test.guard.Condition, test.passes, err)
		}
		rt.replies["t"] = result(t, test.types, 0, test.fail)
		expect(t, test.guard.Condition, outcome(root.Run(t.Context(), rt)), string(test.want))
	}
}

func TestAFailedStepStopsTheOthersAndGivesItsOwnError(t *testing.T) {
	failure := errors.New("failed")
	fails := func(context.Context) error { return failure }
	waits := func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	expect(t, "the first fails", together(t.Context(), newRuntime(t), fails, waits), failure)
	expect(t, "the last fails", together(t.Context(), newRuntime(t), waits, fails), failure)
}
