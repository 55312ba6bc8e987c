package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
)

// Finish turns merged groups into a query's rows, as the broker would.
type Finish struct {
	Input *Merge
	// Top, if set, runs the Input.
	Top *Top

	// Names is the user's query with no rows, which gives the reply's columns. That reply is also
	// the answer when no row matches.
	Names Probe
	// Types, if it has any SQL, gives the types of the rest of the Program's Typed.
	Types Probe
	// Accepted, if it has any SQL, must succeed for the query to be one that Pinot can run.
	Accepted Probe

	// Dry, if set, gives the user's query with its own filter and no rows. The broker routes and prunes it as
	// it would the user's, so it is asked when the answer depends on that: in the two cases below.
	Dry func() pinot.Query
	// DryWhenEmpty says that the reply to Dry, and not that to Names, is the answer when no row matches.
	DryWhenEmpty bool
	// RetypedWhenEmpty says that the broker gives a column another type in a reply with no rows.
	RetypedWhenEmpty bool
	// LoneServer says what becomes of nulls if one server would answer the user's query.
	LoneServer LostNulls

	// Guards refuse the results for which Pinot's own answer is in doubt.
	Guards []ResultGuard
}

// LostNulls says what a broker makes of the nulls in the groups of a lone server.
type LostNulls int

// The fates of those nulls.
const (
	NullsKept LostNulls = iota
	NullsAsZeros
	NullsInDoubt
)

// Probe is a query of few rows or none, which shows how Pinot names and types some columns.
type Probe struct {
	pinot.Query
	// OfStorage says that it reads a storage table, and so needs Decant's own rights.
	OfStorage bool
}

// Rows is a finished result.
type Rows struct {
	Schema pinot.DataSchema
	Cells  [][]merge.Cell
	// Verbatim, if there are no Cells, is rows as Pinot wrote them.
	Verbatim [][]json.RawMessage

	Stats pinot.Stats
	// FromMemory, Recalled and Cold are as in States.
	FromMemory, Recalled, Cold bool
	// Matched is the rows that Pinot would have scanned in the base table.
	Matched int64
}

// Describe gives the select list and the guards.
func (f *Finish) Describe() []Step {
	block := f.Input.Program.Query
	steps := []Step{{Kind: "finish", Detail: list(block.Shown()[:len(block.Outputs)])}}
	if f.Accepted.SQL != "" {
		steps = append(steps, guard("query", "Pinot runs it on a few rows"))
	}
	if f.DryWhenEmpty {
		steps = append(steps, guard("result", "if no row matches, the broker gives the answer, with no scan"))
	}
	if f.LoneServer != NullsKept {
		steps = append(steps, guard("result", "if it has nulls, the broker says whether one server would answer, which loses them"))
	}
	for _, g := range f.Guards {
		steps = append(steps, guard("result", g.Condition))
	}
	return append(steps, guard("result", "it has no value, such as a NaN in a comparison, that Pinot may treat in another way"))
}

// Inputs is the Top, or else the Merge.
func (f *Finish) Inputs() []Node {
	if f.Top != nil {
		return []Node{f.Top}
	}
	return []Node{f.Input}
}

func (f *Finish) merge(ctx context.Context, rt Runtime, types []pinot.DataType) (*States, error) {
	if f.Top != nil {
		return f.Top.Run(ctx, rt, types)
	}
	return f.Input.Run(ctx, rt)
}

// Run takes the cheap steps first, so that a plan which fails in them has cost little.
func (f *Finish) Run(ctx context.Context, rt Runtime) (*Rows, error) {
	end := rt.Start(f)
	names, types, err := f.probe(ctx, rt)
	if err != nil {
		return nil, err
	}
	states, err := f.merge(ctx, rt, types)
	if err != nil {
		return nil, err
	}
	groups := states.Groups
	for _, g := range f.Guards {
		if g.broken(groups) {
			return nil, g.miss
		}
	}

	rows := &Rows{Schema: names.Table.Schema, Stats: states.Stats, FromMemory: states.FromMemory, Recalled: states.Recalled}
	rows.Cold = states.Cold.Load()
	rows.Matched = groups.Scanned() + states.dropped
	if groups.Empty() {
		empty, err := f.emptyAnswer(ctx, rt, names)
		if err != nil {
			return nil, err
		}
		rows.Schema = empty.Table.Schema
		rows.Verbatim = empty.Table.Cells
		end(len(rows.Verbatim))
		return rows, nil
	}
	if err := f.settleNulls(ctx, rt, groups); err != nil {
		return nil, err
	}
	rows.Cells, err = f.finishGroups(ctx, rt, groups, types)
	if err != nil && !errors.Is(err, pinot.ErrGroupsLost) {
		return nil, reason.Of(err, reason.ResultUnsure)
	}
	if err == nil && len(rows.Cells) == 0 && f.RetypedWhenEmpty {
		return nil, reason.ResultUnsure.Errorf("no group is left, and the broker then gives a column another type")
	}
	end(len(rows.Cells))
	return rows, err
}

// emptyAnswer is the broker's reply when no row matches.
func (f *Finish) emptyAnswer(ctx context.Context, rt Runtime, names *pinot.Result) (*pinot.Result, error) {
	if !f.DryWhenEmpty {
		return names, nil
	}
	reply, err := rt.Ask(ctx, f.Dry())
	if err == nil && reply.Table == nil {
		return nil, reason.ResultUnsure.Errorf("no row matches, and the broker then gives no columns")
	}
	return reply, err
}

// settleNulls has the groups' nulls finished as the broker would finish them.
func (f *Finish) settleNulls(ctx context.Context, rt Runtime, groups *merge.Groups) error {
	if f.LoneServer == NullsKept || !groups.HasNull() {
		return nil
	}
	reply, err := rt.Ask(ctx, f.Dry())
	switch {
	case err != nil || reply.ServersQueried > 1:
		return err
	case f.LoneServer == NullsInDoubt:
		return NothingIsNull.miss
	}
	groups.NullsAsZeros = true
	return nil
}

// finishGroups has the broker compute the functions that Decant does not. It asks once for each level at which they nest.
func (f *Finish) finishGroups(ctx context.Context, rt Runtime, groups *merge.Groups, types []pinot.DataType) ([][]merge.Cell, error) {
	for {
		cells, err := groups.Finish(types)
		if !errors.Is(err, merge.ErrUnanswered) {
			return cells, err
		}
		reply, err := rt.Ask(ctx, pinot.ConstantQuery(f.Names.Table, groups.Question(), false))
		if err != nil {
			return nil, fmt.Errorf("have the broker compute the query's functions: %w", err)
		}
		if err := groups.Answer(reply); err != nil {
			return nil, err
		}
	}
}

// probe gives the reply to Names, and the types of all of the Program's Typed.
func (f *Finish) probe(ctx context.Context, rt Runtime) (names *pinot.Result, types []pinot.DataType, err error) {
	names, err = rt.Probe(ctx, f.Names)
	if err != nil {
		return nil, nil, err
	}
	types = names.Table.Schema.Types
	if f.Types.SQL != "" {
		rest, err := rt.Probe(ctx, f.Types)
		if err != nil {
			return nil, nil, err
		}
		types = slices.Concat(types, rest.Table.Schema.Types)
	}
	if len(types) != len(f.Input.Program.Typed) {
		return nil, nil, reason.ResultUnsure.Errorf("Pinot gives the query other columns than it selects")
	}
	if f.Accepted.SQL != "" {
		_, err = rt.Probe(ctx, f.Accepted)
	}
	return names, types, err
}

// ResultGuard is a condition on merged groups.
type ResultGuard struct {
	Condition string
	broken    func(*merge.Groups) bool
	miss      error
}

// The guards on a result.
var (
	SomeRowMatches = ResultGuard{
		"some row matches", (*merge.Groups).Empty,
		reason.ResultUnsure.Errorf("no row matches, and Pinot's answer then depends on which segments it skips"),
	}
	SomeKeyHasBytes = ResultGuard{
		"some BYTES key is not empty", func(g *merge.Groups) bool { return !g.Empty() && g.MayBeBlank() },
		reason.ResultUnsure.Errorf("old releases drop a result whose BYTES keys are all empty"),
	}
	NothingIsNull = ResultGuard{
		"no key or aggregate is null", func(g *merge.Groups) bool { return !g.Empty() && g.HasNull() },
		reason.NullHandling.Errorf("the broker may take this result's nulls for values; on the single-stage engine, set %s=false", pinot.OptionServerFinal),
	}
)
