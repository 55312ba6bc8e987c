package sketches

import "testing"

// benchmark runs on the longest of Pinot's sketches of each family's usual size.
func benchmark(b *testing.B, run func(b *testing.B, f family, serialized []byte)) {
	for _, f := range families {
		var longest []byte
		for _, c := range f.fixtures(b) {
			if c.Size == f.usualSize && len(c.Sketches[0]) >= len(longest) {
				longest = c.Sketches[0]
			}
		}
		b.Run(f.name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(longest)))
			run(b, f, longest)
		})
	}
}

func BenchmarkMerge(b *testing.B) {
	benchmark(b, func(b *testing.B, f family, serialized []byte) {
		sketch := f.merged(b, f.usualSize, serialized)
		for b.Loop() {
			if err := sketch.Merge(serialized); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkGroup is the whole cost of a result row that has two sources.
func BenchmarkGroup(b *testing.B) {
	benchmark(b, func(b *testing.B, f family, serialized []byte) {
		for b.Loop() {
			estimate(f.merged(b, f.usualSize, serialized, serialized))
		}
	})
}
