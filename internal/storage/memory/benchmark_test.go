package memory

import (
	"fmt"
	"testing"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/rel"
	"decant/internal/sql"
)

// BenchmarkScan counts the rows of one organisation, and of each, over daily parts.
func BenchmarkScan(b *testing.B) {
	for _, size := range []struct{ parts, groups int }{{28, 5000}, {28, 50_000}, {280, 5000}} {
		parts := make([]*held, size.parts)
		var last *Part
		for i := range parts {
			last = organisations(b, size.groups, last)
			parts[i] = &held{Part: last}
		}
		for name, keys := range map[string][]sql.Expr{"one": nil, "each": {sql.Col("org")}} {
			b.Run(fmt.Sprintf("%s/parts=%d/groups=%d", name, size.parts, size.groups), func(b *testing.B) {
				program, scan := countBy(b, keys)
				scan.parts = parts
				for b.Loop() {
					if matched, err := scan.Into(b.Context(), program.NewGroups(), size.groups); matched == 0 {
						b.Fatal("no row matched:", err)
					}
				}
			})
		}
	}
}

// BenchmarkTop finds the ten largest of two million groups, which each have a row in four parts.
func BenchmarkTop(b *testing.B) {
	keys := []sql.Expr{sql.Col("org"), sql.Col("net")}
	_, scan := countBy(b, keys)
	var last *Part
	for range 4 {
		last = organisations(b, 2_000_000, last)
		scan.parts = append(scan.parts, &held{Part: last})
	}
	program := topCounts(b, keys, 0, 10)
	for b.Loop() {
		inSlices(b, program, scan, program.NewGroups(), 30)
	}
}

var organisationFields = []field{{"org", pinot.String, true}, {"net", pinot.String, true}, {"n", pinot.Long, false}}

func organisations(b *testing.B, count int, like *Part) *Part {
	builder := newBuilder(organisationFields)
	for i := range count {
		if err := builder.add([][]pinot.Value{{pinot.Text(fmt.Sprint("org", i/2)), pinot.Text(fmt.Sprint("net", i%2)), pinot.Whole(3)}}); err != nil {
			b.Fatal(err)
		}
	}
	part := builder.finish(like)
	part.admit()
	return part
}

func countBy(b *testing.B, keys []sql.Expr) (*merge.Program, *Scan) {
	program, err := merge.Compile(&rel.Block{Keys: keys}, aggregate.Mode{})
	if err != nil {
		b.Fatal(err)
	}
	total := sql.Fn("SUM", sql.Col("n"))
	source := merge.Source{Keys: keys, Reads: []merge.Read{{Cells: []sql.Expr{total}, Rows: total, Rollup: true}}}
	if keys == nil {
		source.Where, _ = sql.ParseExpr("net = 'net1' AND org IN ('org7', 'absent')") // it is well formed
	}
	c := &compiler{fields: organisationFields}
	return program, c.compile(program, source)
}
