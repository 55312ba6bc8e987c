package exec

import (
	"encoding/json"
	"errors"
	"slices"

	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
)

// Result is a plan's answer. It counts against the budget, with room to write it out as
// text, until it is closed.
type Result struct {
	Schema pinot.DataSchema
	Rows   [][]merge.Cell
	// Verbatim, if there are no Rows, is rows as Pinot wrote them.
	Verbatim   [][]json.RawMessage
	Stats      pinot.Stats
	FromMemory bool
	// Matched is the rows of the base table that the answer stands for.
	Matched int64

	account *account
}

// Close gives the plan's memory back.
func (r *Result) Close() { r.account.close() }

// finish turns the merged groups into rows, unless Pinot's answer for them is in doubt.
func (r *run) finish() (*Result, error) {
	plan, groups := r.plan, r.groups
	result := &Result{Schema: r.names.Table.Schema, Stats: r.stats, FromMemory: r.fromMemory, account: r.account}
	for _, group := range groups.All {
		result.Matched += group.Rows()
	}
	types := result.Schema.Types
	if r.types != nil {
		types = slices.Concat(types, r.types.Table.Schema.Types)
	}
	empty := !slices.ContainsFunc(groups.All, func(g *merge.Group) bool { return plan.Program.Query.Selection || g.Rows() > 0 })
	switch {
	case len(types) != len(plan.Program.Typed):
		return nil, reason.ResultUnsure.Errorf("Pinot gives the query other columns than it selects")
	case empty && (plan.EmptyUnsound || !plan.NamesEmpty):
		return nil, reason.ResultUnsure.Errorf("no row matches, and Pinot's answer then depends on which segments it skips")
	case empty:
		result.Verbatim = r.names.Table.Cells
		return result, nil
	case !plan.Settings.Release.AtLeast(1, 2) && groups.MayBeBlank():
		return nil, reason.ResultUnsure.Errorf("old releases drop a result whose BYTES keys are all empty")
	case plan.NullsUnsound && groups.HasNull():
		return nil, reason.NullHandling.Errorf("the broker may take this result's nulls for values; on the single-stage engine, set %s=false", pinot.OptionServerFinal)
	}
	var err error
	result.Rows, err = groups.Finish(types)
	switch {
	case errors.Is(err, errNoMemory) || errors.Is(err, errTooLarge):
		return nil, err
	case err != nil:
		return nil, reason.ResultUnsure.Errorf("%v", err)
	}
	return result, nil
}
