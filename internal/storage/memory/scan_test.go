package memory

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/rel"
	"decant/internal/sql"
)

// The differential test shows that a filter means here what it does in Pinot. This one
// covers what that test's few small parts do not: every way of sharing and indexing.

var countFields = []field{{"a", pinot.Long, true}, {"b", pinot.Long, true}, {"n", pinot.Long, false}}

type countRow [3]int64

// randomParts draws each part's keys from a range that drifts, and sorts some parts.
func randomParts(t *testing.T, random *rand.Rand) (parts []*held, all []countRow) {
	var last *Part
	var drift int64
	for range 1 + random.IntN(8) {
		rows, spread := make([]countRow, 1+random.IntN(1<<random.IntN(9))), int64(1)<<random.IntN(6)
		drift += random.Int64N(3) * random.Int64N(8)
		for i := range rows {
			rows[i] = countRow{drift + random.Int64N(spread), random.Int64N(3), 1 + random.Int64N(9)}
		}
		if random.IntN(2) == 0 {
			slices.SortFunc(rows, func(x, y countRow) int { return slices.Compare(x[:], y[:]) })
		}
		b := newBuilder(countFields)
		for _, row := range rows {
			if err := b.add([][]pinot.Value{{pinot.Whole(row[0]), pinot.Whole(row[1]), pinot.Whole(row[2])}}); err != nil {
				t.Fatal(err)
			}
		}
		last = b.finish(last)
		last.admit()
		parts, all = append(parts, &held{Part: last}), append(all, rows...)
	}
	random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	return parts, all
}

// randomFilter gives a condition, and the same in Go.
func randomFilter(random *rand.Rand, depth int) (sql.Expr, func(countRow) bool) {
	key := random.IntN(2)
	column, values := sql.Col(countFields[key].name), make([]int64, 1+random.IntN(7))
	args := []sql.Expr{column}
	for i := range values {
		values[i] = random.Int64N([]int64{30, 4}[key])
		args = append(args, sql.Int(values[i]))
	}
	switch kind := random.IntN(3 + 3*min(depth, 1)); kind {
	case 0:
		return sql.Apply(sql.In, args...), func(row countRow) bool { return slices.Contains(values, row[key]) }
	case 1:
		return sql.Apply(sql.Ne, args[:2]...), func(row countRow) bool { return row[key] != values[0] }
	case 2:
		return sql.Apply(sql.Lt, args[:2]...), func(row countRow) bool { return row[key] < values[0] }
	default:
		x, inX := randomFilter(random, depth-1)
		y, inY := randomFilter(random, depth-1)
		switch kind {
		case 3:
			return sql.Apply(sql.And, x, y), func(row countRow) bool { return inX(row) && inY(row) }
		case 4:
			return sql.Apply(sql.Or, x, y), func(row countRow) bool { return inX(row) || inY(row) }
		}
		return sql.Apply(sql.Not, x), func(row countRow) bool { return !inX(row) }
	}
}

func TestScanCountsAsALoopOverAllRowsDoes(t *testing.T) {
	random, total := rand.New(rand.NewPCG(1, 2)), sql.Fn("SUM", sql.Col("n"))
	for range 3000 {
		parts, rows := randomParts(t, random)
		where, passes := randomFilter(random, 3)
		narrower, counts := randomFilter(random, 1)
		keys := []sql.Expr{sql.Col("a"), sql.Col("b")}[:random.IntN(3)]
		want, got := map[string]int64{}, map[string]int64{}
		for _, row := range slices.DeleteFunc(rows, func(row countRow) bool { return !passes(row) }) {
			group := fmt.Sprint([]pinot.Value{pinot.Whole(row[0]), pinot.Whole(row[1])}[:len(keys)])
			if want[group] += 0; counts(row) {
				want[group] += row[2]
			}
		}

		program, err := merge.Compile(&rel.Block{Keys: keys}, aggregate.Mode{})
		if err != nil {
			t.Fatal(err)
		}
		read := merge.Read{Cells: []sql.Expr{total}, Rows: total, Rollup: true, Where: narrower}
		scan, groups := (&compiler{fields: countFields}).compile(program, merge.Source{Where: where, Keys: keys, Reads: []merge.Read{read}}), program.NewGroups()
		scan.parts = parts
		_, err = scan.Into(t.Context(), groups, len(rows))
		for _, group := range groups.All {
			got[fmt.Sprint(group.Keys)] = group.Rows()
		}
		if err != nil || len(groups.All) != len(want) || !maps.Equal(got, want) {
			t.Fatalf("FILTER (%v) WHERE %v GROUP BY %v: got %v (%v), want %v", narrower, where, keys, got, err, want)
		}
	}
}
