package rewrite

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"decant/freshness"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// prepared is a request that is bound, compiled, and free of the forms in which
// Pinot's answer cannot be reproduced.
type prepared struct {
	Request
	name    pinot.TableName
	table   *freshness.Table
	program *merge.Program
	dialect timeexpr.Dialect
	times   map[timeexpr.Column]*timing
}

func (q *prepared) prepare(ctx context.Context) error {
	if err := q.checkTable(); err != nil {
		return err
	}
	return q.compile(ctx)
}

// compile binds the request to its table, and refuses what Pinot answers oddly.
func (q *prepared) compile(ctx context.Context) error {
	request, table := q.Request, q.table
	settings := table.Settings
	profile := quirk.ProfileOf(settings.Release, request.Options.MultiStage())
	now := timerange.At(request.Now)
	q.dialect = timeexpr.Dialect{Profile: profile, Zone: settings.Zone, Constants: request.Constants}
	bound, err := rel.Bind(request.Select, table.Inventory.Table, rel.Dialect{Profile: profile, IgnoresCase: settings.IgnoresCase, Now: &now, Lookups: request.Lookups})
	if err != nil {
		return err
	}
	if err := cmp.Or(stopped(ctx), q.settleLimit(bound)); err != nil {
		return err
	}
	mode := aggregate.Mode{Profile: profile, Nulls: request.Options.NullHandling(settings.NullHandling), HLLSize: settings.HLLSize}
	mode.CountsNulls = profile.Has(quirk.CountsUndeclaredNulls) && !q.schema().ColumnBasedNulls
	if profile.Has(quirk.IgnoresBrokerHLLSize) {
		mode.HLLSize = 8
	}
	q.program, err = merge.Compile(bound, mode)
	if err != nil {
		return err
	}
	for _, check := range []func() error{
		q.checkSize, q.checkEngine, q.checkAliases, q.checkUnselected, q.checkFiltered, q.checkTimePruner, q.checkSortedMerge, q.checkNegations, q.checkOldValues,
		q.checkHaving, q.checkFilters, q.checkJSON, q.checkNulls, q.checkNullTests, q.checkDistinct, q.checkTimestampIndex, q.checkStarTree, q.checkSteps, q.checkMetadata,
		q.checkOldIndexes, q.checkOldHistograms, q.checkZones,
	} {
		if err := stopped(ctx); err != nil {
			return err
		}
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (q *prepared) schema() *pinot.Schema { return &q.table.Inventory.Table.Schema }

// editPending reports whether servers may still follow settings that the table's config has lost.
func (q *prepared) editPending() bool { return q.table.Inventory.Edit == pinot.EditPending }

func (q *prepared) checkTable() error {
	base, half := q.name.SplitType()
	switch {
	case q.Options.problem != nil:
		return q.Options.problem
	case !q.table.Known(q.Now) || len(q.table.Views) == 0:
		return reason.FreshnessUnknown.Errorf("table %s has not been checked in the last %v", base, freshness.MaxAge)
	case q.table.Inventory.Table == nil:
		return reason.BaseChanged.Errorf("table %s does not exist", base)
	case q.table.Settings == nil:
		return settingsUnknown(base, q.table.Err)
	}
	table := q.table.Inventory.Table
	settings := q.table.Settings
	switch {
	case base != table.Name && !settings.IgnoresCase:
		return reason.NoView.Errorf("table %s has no view", base)
	case half != "" && (table.Hybrid() || !table.Has(half)):
		return reason.TableSettings.Errorf("%s is not all of table %s", q.name, base)
	case q.Options.misspelt && settings.Release.Has(quirk.OptionsNeedExactCase):
		return reason.UnsupportedOption.Errorf("Pinot %v may ignore an option in another letter case", settings.Release)
	}
	return nil
}

// settingsUnknown is the reason to forward a query of a table that has no Settings. The first
// scan of a table is recorded before its brokers are probed, and in between there is no failure.
func settingsUnknown(table pinot.TableName, failure error) error {
	if failure == nil {
		return reason.FreshnessUnknown.Errorf("the brokers' settings for %s have not been checked yet", table)
	}
	return reason.TableSettings.Errorf("the brokers' settings for %s are unknown: %v", table, failure)
}

// settleLimit puts in the limit and offset that the engine applies.
func (q *prepared) settleLimit(bound *rel.Block) error {
	settings := q.table.Settings
	if bound.Limit == nil && q.has(quirk.HasDefaultLimit) {
		bound.Limit = &settings.DefaultLimit
	}
	sortedSelection := bound.Selection && len(bound.OrderBy) > 0
	if bound.Offset > 0 && !sortedSelection && q.has(quirk.MayIgnoreOffset) {
		oneRow := !bound.Selection && len(bound.Keys) == 0
		if oneRow || !q.has(quirk.IgnoresOffset) {
			return reason.UnsupportedQuery.Errorf("what the single-stage engine does with this OFFSET is not known")
		}
		bound.Offset = 0
	}
	if bound.Limit != nil && (*bound.Limit == 0 || *bound.Limit > settings.MaxLimit) {
		return reason.UnsupportedQuery.Errorf("LIMIT %d is zero or above the broker's limit", *bound.Limit)
	}
	return nil
}

// reads reports whether e reads a column of one of the types.
func (q *prepared) reads(e sql.Expr, types ...pinot.DataType) bool {
	return slices.ContainsFunc(rel.Columns(e), func(name string) bool {
		field, _ := q.schema().Field(name)
		return slices.Contains(types, field.Type)
	})
}

// computesWith reports whether the value of e is computed from a column of one of the types.
// The conditions of a CASE do not count, since they only choose a value.
func (q *prepared) computesWith(e sql.Expr, types ...pinot.DataType) bool {
	c, ok := e.(*sql.Case)
	if !ok {
		return q.reads(e, types...)
	}
	return q.computesWith(c.Else, types...) || slices.ContainsFunc(c.Whens, func(when sql.When) bool { return q.computesWith(when.Then, types...) })
}

func (q *prepared) checkDistinct() error {
	for _, measure := range q.program.Measures {
		state := measure.States[0]
		if state.Kind.Facts().ByValue && q.computesWith(state.Arg, pinot.BigDecimal) {
			return reason.UnsupportedFunction.Errorf("Pinot may fail on the distinct values of the BIG_DECIMAL %v", state.Arg)
		}
		if measure.MayBeReplaced() && (!q.table.Settings.ExactDistinct || q.approximates() || q.partitioned(state.Arg)) {
			return reason.TableSettings.Errorf("Pinot is set to compute %v in another way", measure.Call)
		}
	}
	return nil
}

// approximates reads the table's config, which shows an edit sooner than the brokers' settings do.
func (q *prepared) approximates() bool {
	return slices.ContainsFunc(q.table.Inventory.Table.Configs, func(c pinot.TableConfig) bool { return c.Query.Approximate })
}

func (q *prepared) partitioned(e sql.Expr) bool {
	for _, config := range q.table.Inventory.Table.Configs {
		for _, field := range config.Fields {
			if slices.Contains(rel.Columns(e), field.Name) && strings.EqualFold(field.Properties["isSegmentPartitioned"], "true") {
				return true
			}
		}
	}
	return false
}

// checkMetadata leaves Pinot the unfiltered queries that it answers with no scan.
func (q *prepared) checkMetadata() error {
	bound := q.program.Query
	isColumn := func(e sql.Expr) bool { _, ok := e.(*sql.Column); return ok }
	needsScan := func(s aggregate.State) bool {
		inDictionary := s.Kind.Facts().InDictionary && isColumn(s.Arg)
		return s.Filter != nil || s.Kind != aggregate.Rows && !inDictionary
	}
	total := len(bound.Keys) == 0 && !slices.ContainsFunc(q.program.States, needsScan)
	total = total && !slices.ContainsFunc(q.program.Measures, (*aggregate.Measure).Hashes)
	dictionary := len(bound.Keys) == 1 && isColumn(bound.Keys[0]) && !bound.Selection && len(q.program.Measures) == 0
	if bound.Filter == nil && (total || dictionary) && q.Options.values[optionView] == "" {
		return reason.MetadataQuery.Errorf("Pinot answers this from segment metadata or dictionaries")
	}
	return nil
}

// timing is what a query says about one time column.
type timing struct {
	asked timerange.Set     // outside which it reads no row
	cuts  []timerange.Range // where one of its comparisons changes its answer
	// comparisons says of each operation whether it compares the column with constants.
	comparisons map[*sql.Operation]bool
	err         error

	uncut map[timerange.Grain]timerange.Set // since most views of a table share a grain
}

// uncutGrains is the whole grains that the query touches and that hold no cut.
func (t *timing) uncutGrains(grain timerange.Grain) timerange.Set {
	set, known := t.uncut[grain]
	if !known {
		set = grain.Widen(t.asked...).Minus(grain.Widen(t.cuts...))
		t.uncut[grain] = set
	}
	return set
}

func (q *prepared) timing(column timeexpr.Column) *timing {
	if t := q.times[column]; t != nil {
		return t
	}
	bound := q.program.Query
	t := &timing{asked: column.Bounds(bound.Filter, q.dialect), comparisons: map[*sql.Operation]bool{}, uncut: map[timerange.Grain]timerange.Set{}}
	exprs := append([]sql.Expr{bound.Filter}, bound.Keys...)
	for _, state := range q.program.States {
		exprs = append(append(exprs, state.Arg, state.Filter), state.With...)
	}
	for _, e := range exprs {
		sql.Find(e, func(e sql.Expr) bool {
			if operation, ok := e.(*sql.Operation); ok {
				p, err := column.Compare(operation, q.dialect)
				t.comparisons[operation] = p != nil
				if err != nil {
					t.err = reason.TimeFilterInexact.Errorf("%v", err)
				} else if p != nil {
					t.cuts = append(t.cuts, p.Cuts...)
				}
			}
			return false
		})
	}
	q.times[column] = t
	return t
}
