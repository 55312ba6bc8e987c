package delta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"decant/internal/delta/deltatest"
	"decant/internal/pinot"
	"decant/internal/sql"
)

var testFields = []pinot.Field{{Name: "id", Type: pinot.Long}, {Name: "link", Type: pinot.Long}, {Name: "kind", Type: pinot.String}, {Name: "amount", Type: pinot.Long}}

// world is some tables, and the least that a Source may say of them.
type world struct {
	random *rand.Rand
	inputs map[string]*Input
	// before is the tables when the view's rows were last computed.
	before, now database
	// changed has the rows that have come or gone since, by table.
	changed database
}

func newWorld(random *rand.Rand, tables ...string) *world {
	w := &world{random: random, inputs: map[string]*Input{}, now: database{}}
	for i, name := range tables {
		w.inputs[name] = &Input{Name: pinot.TableName(name), Columns: testFields, PrimaryKey: "id", Rows: int64(len(tables) - i)}
		for range 6 {
			w.now[name] = append(w.now[name], w.row())
		}
	}
	w.settle()
	return w
}

func (w *world) resolve(name sql.TableName) (*Input, *sql.Select) {
	return w.inputs[name.Name.Text], nil
}

func (w *world) row() row {
	r := row{pinot.Whole(w.random.Int64N(7)), pinot.Whole(w.random.Int64N(7)), pinot.Text(fmt.Sprint("k", w.random.IntN(3))), pinot.Whole(w.random.Int64N(60))}
	if w.random.IntN(12) == 0 {
		r[w.random.IntN(len(r))] = null
	}
	return r
}

func (w *world) settle() { w.before, w.changed = maps.Clone(w.now), database{} }

// change inserts, deletes or updates a row.
func (w *world) change() {
	names := slices.Sorted(maps.Keys(w.inputs))
	name := names[w.random.IntN(len(names))]
	rows := slices.Clone(w.now[name])
	fresh := w.row()
	what := w.random.IntN(4)
	if what > 0 && len(rows) > 0 {
		i := w.random.IntN(len(rows))
		old := rows[i]
		rows = slices.Delete(rows, i, i+1)
		w.changed[name] = append(w.changed[name], old)
		column := w.random.IntN(len(old))
		fresh = slices.Concat(old[:column], fresh[column:column+1], old[column+1:])
	}
	if what != 1 {
		rows = append(rows, fresh)
		w.changed[name] = append(w.changed[name], fresh)
	}
	w.now[name] = rows
}

func (w *world) changedInputs() (changed []*Input) {
	for _, name := range slices.Sorted(maps.Keys(w.changed)) {
		changed = append(changed, w.inputs[name])
	}
	return changed
}

func valuesOf(rows []row, from Term, among Values, to Term) Values {
	values := Values{}
	for _, r := range rows {
		if among == nil || among[r[slices.Index(columnNames, from.Column)]] {
			values.Add(r[slices.Index(columnNames, to.Column)])
		}
	}
	return values
}

func (w *world) Changes(_ context.Context, input *Input, term Term) (Values, error) {
	return valuesOf(w.changed[string(input.Name)], term, nil, term), nil
}

func (w *world) Lookup(_ context.Context, input *Input, from Term, values Values, to Term) (Values, error) {
	return valuesOf(w.now[string(input.Name)], from, values, to), nil
}

func (w *world) Kept(_ context.Context, input *Input, term Term, values Values) (Values, error) {
	return valuesOf(w.now[string(input.Name)], term, valuesOf(w.before[string(input.Name)], term, values, term), term), nil
}

func inScope(scope Scope) func(row) bool {
	return func(r row) bool {
		return !slices.ContainsFunc(scope, func(b Bound) bool { return !b.Values.Has(r[slices.Index(columnNames, b.Column)]) })
	}
}

func texts(rows []row) []string {
	lines := make([]string, len(rows))
	for i, r := range rows {
		lines[i] = fmt.Sprint(r)
	}
	slices.Sort(lines)
	return lines
}

func only(rows []row, keep func(row) bool) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !keep(r) })
}

// trial is a random definition on a random world.
type trial struct {
	*world
	seed  uint64
	query *sql.Select
	plan  *Plan
}

func forTrials(t *testing.T, count uint64, run func(trial)) {
	t.Helper()
	for seed := range count {
		random := rand.New(rand.NewPCG(seed, 17))
		w := newWorld(random, "x", "y", "z")
		generator := deltatest.Generator{Random: random, Tables: []string{"x", "y", "z"}, ManyToMany: true}
		definition, err := sql.ParseDefinition(generator.Query(1 + int(seed%3)))
		if err != nil {
			t.Fatal(err)
		}
		plan, err := NewPlan(definition.Query, testFields, w.resolve)
		switch {
		case err == nil && len(plan.scans) <= 6:
			run(trial{w, seed, definition.Query, plan})
		case err != nil && !errors.Is(err, ErrNoKey) && !errors.Is(err, ErrTies):
			t.Fatalf("%v: %v", definition.Query, err)
		}
	}
}

func TestPatchedViewEqualsItsQuery(t *testing.T) {
	var patched, rebuilt, spared int
	forTrials(t, 600, func(c trial) {
		view := c.now.query(c.query).rows
		for range 5 {
			for range 1 + c.random.IntN(3) {
				c.change()
			}
			want := c.now.query(c.query).rows
			scope, err := c.plan.Scope(t.Context(), c, c.changedInputs())
			if err != nil {
				rebuilt++
				view = want
				c.settle()
				continue
			}
			for _, batch := range scope.Batches(1 + c.random.IntN(4)) {
				narrowed, _ := c.plan.Narrow(t.Context(), c, batch, Limits{LeastRows: c.random.Int64N(3), MostValues: 3 + c.random.IntN(5)})
				view = slices.DeleteFunc(view, inScope(batch))
				view = append(view, only(c.now.query(narrowed.Query(true)).rows, inScope(batch))...)
			}
			if !slices.Equal(texts(view), texts(want)) {
				t.Fatalf("seed %d: %v\nafter the changes %v, with the scope %v\ngot  %v\nwant %v", c.seed, c.query, c.changed, scope, texts(view), texts(want))
			}
			patched++
			if len(only(want, inScope(scope))) < len(want) {
				spared++
			}
			c.settle()
		}
	})
	if patched < rebuilt || spared < patched/2 {
		t.Errorf("of %d changes only %d were patched, and %d of those spared a row", patched+rebuilt, patched, spared)
	}
}

// The inputs may go on changing during the lookups. Read as of the cursor, and only where the query says, they must still give its rows.
func TestPatchIsOfOneMomentDespiteLaterChanges(t *testing.T) {
	spared := 0
	forTrials(t, 600, func(c trial) {
		view := c.now.query(c.query).rows
		c.change()
		atCursor, changed := maps.Clone(c.now), c.changedInputs()
		for range 3 {
			c.change()
		}
		for name, rows := range atCursor { // an upsert table still has the superseded records
			c.now[name] = slices.Concat(c.now[name], rows)
		}
		scope, err := c.plan.Scope(t.Context(), keptUntil{c.world, atCursor}, changed)
		if err != nil || scope.Empty() {
			return
		}
		narrowed, _ := c.plan.Narrow(t.Context(), c, scope, Limits{MostValues: 100})
		pinned := database{}
		for name, input := range c.inputs {
			reads := &sql.Select{Items: []sql.SelectItem{{Expr: &sql.Star{}}}, From: input.Name.Source(), Where: narrowed.Reads(input)}
			pinned[name] = atCursor.query(reads).rows
			spared += len(atCursor[name]) - len(pinned[name])
		}
		view = append(slices.DeleteFunc(view, inScope(scope)), only(pinned.query(narrowed.Query(true)).rows, inScope(scope))...)
		if want := atCursor.query(c.query).rows; !slices.Equal(texts(view), texts(want)) {
			t.Fatalf("seed %d: %v\ngot  %v\nwant %v", c.seed, narrowed.Query(true), texts(view), texts(want))
		}
	})
	if spared == 0 {
		t.Error("every query read all of its inputs")
	}
}

// keptUntil is a world whose superseded rows are not taken for kept ones.
type keptUntil struct {
	*world
	cursor database
}

func (k keptUntil) Kept(ctx context.Context, input *Input, term Term, values Values) (Values, error) {
	return (&world{before: k.before, now: k.cursor}).Kept(ctx, input, term, values)
}
