package memory

import (
	"context"
	"errors"
	"maps"
	"time"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/rel"
	"decant/internal/sql"
)

// Asker sends a query to a broker, with Decant's own rights.
type Asker func(context.Context, pinot.Query) (*pinot.Result, error)

// Storage says how a query would read the view's table, which is how its expressions are evaluated.
type Storage struct {
	Options pinot.Options
	// MaxGroups is the most groups that one reply may have.
	MaxGroups int
}

// evaluation puts a question to Pinot, about the values that some parts have. Its queries
// are written as those of a plan are, so Pinot runs the same code for them.
type evaluation struct {
	question question
	view     *catalog.View
	parts    []catalog.Part
	mode     aggregate.Mode
	zone     pinot.Zone
	storage  Storage
}

var errNotOfValue = errors.New("its result differs among rows that have the same value")

func (e evaluation) key() lookupKey { return e.question.key(e.view.ID, e.mode) }

// run gives a lookup, which keeps the results of an earlier one while they are few.
func (e evaluation) run(ctx context.Context, ask Asker, earlier *lookup) (*lookup, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	evaluate := e.values
	if e.question.clause == inWhere {
		evaluate = e.condition
	}
	results, resultType, err := evaluate(ctx, ask)
	if err != nil {
		return nil, err
	}
	fallback := defaultsOf(e.view, fieldsOf(e.view))[e.question.column]
	if result, met := results[fallback]; met && !e.mode.Nulls {
		results[pinot.Value{}] = result
	}
	if earlier != nil && earlier.resultType == resultType && len(earlier.results) <= e.storage.MaxGroups {
		both := maps.Clone(earlier.results)
		maps.Copy(both, results)
		results = both
	}
	return newLookup(e.question.clause, results, resultType), nil
}

// values groups by the column and the expression together.
func (e evaluation) values(ctx context.Context, ask Asker) (map[pinot.Value]pinot.Value, pinot.DataType, error) {
	keys := []sql.Expr{e.question.expr}
	var derived []sql.Expr
	if e.question.clause == inSelect {
		keys = e.question.keys
		derived = []sql.Expr{e.question.expr}
	}
	groups, err := e.groups(ctx, ask, nil, keys, derived)
	if err != nil {
		return nil, "", err
	}
	if len(groups.All) == 0 {
		return nil, "", errors.New("the parts have no rows")
	}
	last := len(groups.KeyTypes) - 1
	results := make(map[pinot.Value]pinot.Value, len(groups.All))
	for _, group := range groups.All {
		results[group.Keys[0]] = group.Keys[last]
	}
	if len(results) < len(groups.All) {
		return nil, "", errNotOfValue
	}
	return results, groups.KeyTypes[last], nil
}

// condition counts each value's rows with the condition and without it. All must pass, or none.
func (e evaluation) condition(ctx context.Context, ask Asker) (map[pinot.Value]pinot.Value, pinot.DataType, error) {
	all, err := e.groups(ctx, ask, nil, nil, nil)
	if err != nil {
		return nil, "", err
	}
	passing, err := e.groups(ctx, ask, e.question.expr, nil, nil)
	if err != nil {
		return nil, "", err
	}
	rows := make(map[pinot.Value]int64, len(all.All))
	results := make(map[pinot.Value]pinot.Value, len(all.All))
	for _, group := range all.All {
		rows[group.Keys[0]] = group.Rows()
		results[group.Keys[0]] = pinot.Bool(false)
	}
	for _, group := range passing.All {
		if group.Rows() != rows[group.Keys[0]] {
			return nil, "", errNotOfValue
		}
		results[group.Keys[0]] = pinot.Bool(true)
	}
	return results, pinot.Boolean, nil
}

// groups counts the parts' rows by the column and some further keys. It fails unless every part was read.
func (e evaluation) groups(ctx context.Context, ask Asker, where sql.Expr, keys, derived []sql.Expr) (*merge.Groups, error) {
	column := sql.Col(fieldsOf(e.view)[e.question.column].name)
	program, err := merge.Compile(&rel.Block{Keys: append([]sql.Expr{column}, keys...)}, e.mode)
	if err != nil {
		return nil, err
	}
	source := program.FromRows(e.view.Storage.Table, where, false)
	source.Derived = derived
	source.ReadParts(sql.Col(catalog.MarkerColumn), len(e.parts), catalog.InStates(e.parts...))
	leg := program.Legs(source, e.storage.MaxGroups)[0]

	options := maps.Clone(e.storage.Options)
	delete(options, pinot.OptionTimeout) // the answer serves other callers too
	reply, err := ask(ctx, pinot.Query{Table: leg.Table, SQL: e.view.Unstored.Restate(leg.Select).String(), Options: options})
	if err != nil {
		return nil, err
	}
	if reply.RowFilters {
		return nil, errors.New("a row filter applies to the view's table")
	}
	groups := program.NewGroups()
	return groups, groups.Add(leg, reply, e.zone)
}
