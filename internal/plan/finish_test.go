package plan

import (
	"testing"

	"decant/internal/pinot"
	"decant/internal/reason"
)

func dryQuery() pinot.Query { return pinot.Query{SQL: "dry"} }

func TestTheDryQueryIsAskedOnlyWhenNoRowMatches(t *testing.T) {
	f, rt := newFixture(t), newRuntime(t)
	rt.probes["dry"] = result(t, "INT LONG", 0, `[]`)
	root := f.finish(f.tableScan("t"))
	root.Dry = dryQuery
	root.DryWhenEmpty = true

	rt.replies["t"] = tableReply(t, 10)
	expect(t, "rows", outcome(root.Run(t.Context(), rt)), "a=10")
	expect(t, "events", rt.history(), "t")

	rt.replies["t"] = result(t, "STRING LONG", 0, `[]`)
	rows, err := root.Run(t.Context(), rt)
	must(t, err)
	expect(t, "the type of the key", rows.Schema.Types[0], pinot.Int)

	rt.probes["dry"] = &pinot.Result{}
	expect(t, "a reply with no columns", outcome(root.Run(t.Context(), rt)), string(reason.ResultUnsure))
}

func TestNullsAreInDoubtOnlyIfOneServerWouldAnswer(t *testing.T) {
	f, rt := newFixture(t), newRuntime(t)
	rt.probes["dry"] = result(t, "STRING LONG", 0, `[]`)
	root := f.finish(f.tableScan("t"))
	root.Dry = dryQuery
	root.LoneServer = NullsInDoubt

	rt.replies["t"] = tableReply(t, 10)
	expect(t, "no nulls", outcome(root.Run(t.Context(), rt)), "a=10")

	rt.replies["t"] = result(t, "STRING LONG", 1, `[[null,1]]`)
	expect(t, "one server", outcome(root.Run(t.Context(), rt)), string(reason.NullHandling))

	rt.probes["dry"].ServersQueried = 2
	_, err := root.Run(t.Context(), rt)
	must(t, err)
}
