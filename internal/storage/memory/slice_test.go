package memory

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"decant/internal/aggregate"
	"decant/internal/plan/merge"
	"decant/internal/rel"
	"decant/internal/sql"
)

// topCounts keeps the groups with the most rows. The keys break ties.
func topCounts(t testing.TB, keys []sql.Expr, offset, limit int) *merge.Program {
	count := sql.Fn("COUNT", &sql.Star{})
	block := &rel.Block{Keys: keys, Outputs: []sql.SelectItem{{Expr: count}}, OrderBy: []sql.OrderItem{{Expr: count, Desc: true}}, Offset: offset, Limit: &limit}
	for _, k := range keys {
		block.Outputs = append(block.Outputs, sql.SelectItem{Expr: k})
		block.OrderBy = append(block.OrderBy, sql.OrderItem{Expr: k})
	}
	program, err := merge.Compile(block, aggregate.Mode{})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// inSlices merges a scan and some other groups in a number of slices, and keeps the best.
func inSlices(t testing.TB, program *merge.Program, scan *Scan, others *merge.Groups, slices int64) *merge.Groups {
	best := program.NewGroups()
	for i := range slices {
		slice := merge.Slice{Start: i * merge.Hashes / slices, End: (i + 1) * merge.Hashes / slices}
		groups := others.Take(slice)
		if _, err := scan.SliceInto(t.Context(), slice, groups, 100_000); err != nil {
			t.Fatal(err)
		}
		if err := best.KeepBest(groups, nil); err != nil {
			t.Fatal(err)
		}
	}
	return best
}

func TestTheBestOfSlicesAreTheBestOfAll(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	total := sql.Fn("SUM", sql.Col("n"))
	for range 500 {
		keys := []sql.Expr{sql.Col("a"), sql.Col("b")}[:1+random.IntN(2)]
		program := topCounts(t, keys, random.IntN(3), random.IntN(12))
		where, _ := randomFilter(random, 1)
		source := merge.Source{Where: where, Keys: keys, Reads: []merge.Read{{Cells: []sql.Expr{total}, Rows: total, Rollup: true}}}
		randomScan := func() *Scan {
			scan := (&compiler{fields: countFields}).compile(program, source)
			scan.parts, _ = randomParts(t, random)
			return scan
		}
		merged := func(scans ...*Scan) *merge.Groups {
			groups := program.NewGroups()
			for _, scan := range scans {
				if _, err := scan.Into(t.Context(), groups, 100_000); err != nil {
					t.Fatal(err)
				}
			}
			return groups
		}

		view := randomScan()
		rest := randomScan()
		want, err := merged(view, rest).Finish(nil)
		if err != nil {
			t.Fatal(err)
		}
		got, err := inSlices(t, program, view, merged(rest), 1+random.Int64N(9)).Finish(nil)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("WHERE %v GROUP BY %v: got %v (%v), want %v", where, keys, got, err, want)
		}
	}
}
