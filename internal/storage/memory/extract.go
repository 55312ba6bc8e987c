package memory

import (
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/rel/timeexpr"
	"decant/internal/timerange"
)

// Extract is the states that a view would store for some rows of its base table, at a finer
// time than the view's. It exists only in memory, and is not changed once it is made.
//
// A row of it stands for the base rows from one instant to another, and has the first as its time.
// So it can answer a condition on time unless that changes its answer between the two.
type Extract struct {
	part *Part
	// span holds all the rows, and within holds each instant that falls inside one of them.
	span   timerange.Range
	within timerange.Set
}

// ExtractRow is one group of an Extract.
type ExtractRow struct {
	// Keys and States are in the order of the view's. A timestamp key is a number.
	Keys        []pinot.Value
	States      [][]pinot.Value
	First, Last timerange.Instant
}

// NewExtract holds some groups of a view.
func NewExtract(view *catalog.View, rows []ExtractRow) (*Extract, error) {
	builder := newBuilder(fieldsOf(view))
	var spans, within []timerange.Range
	for _, row := range rows {
		var values []pinot.Value
		for i, key := range row.Keys {
			if i != view.Time.Key {
				values = append(values, key)
			}
		}
		values = append(values, view.Time.Column.Value(row.First))
		values = append(values, slices.Concat(row.States...)...)
		if err := builder.add([][]pinot.Value{values}); err != nil {
			return nil, err
		}
		spans = append(spans, timerange.Range{Start: row.First, End: row.Last + 1})
		within = append(within, timerange.Range{Start: row.First + 1, End: row.Last + 1})
	}
	part := builder.finish(nil)
	part.admit()
	return &Extract{part: part, span: timerange.NewSet(spans...).Hull(), within: timerange.NewSet(within...)}, nil
}

// Bytes is the memory that the extract takes.
func (e *Extract) Bytes() int64 { return e.part.bytes + e.part.growth }

// answers reports whether each row lies on one side of each cut, and at a time that Decant can reckon with.
func (e *Extract) answers(cuts []timerange.Range) bool {
	if e.span.Intersect(timeexpr.Storable) != e.span {
		return false
	}
	return !slices.ContainsFunc(cuts, func(cut timerange.Range) bool { return cut.Overlaps(e.span) || e.within.Has(cut.Start) })
}

// CanExtract reports whether memory could run a source over extracts of a view.
func (s *Store) CanExtract(view *catalog.View, program *merge.Program, source merge.Source, zone pinot.Zone) bool {
	return s.compileForExtracts(view, program, source, zone) != nil
}

// compileForExtracts refuses lookups of the time, since the view's table lacks the times of an extract's rows.
func (s *Store) compileForExtracts(view *catalog.View, program *merge.Program, source merge.Source, zone pinot.Zone) *Scan {
	scan := s.compile(view, program, source, zone)
	unusable := func(u use) bool { return u.lookup == nil || fieldsOf(view)[u.column].name == catalog.TimeColumn }
	if scan == nil || scan.needsNulls || slices.ContainsFunc(scan.uses, unusable) {
		return nil
	}
	return scan
}

// PrepareExtracts is Prepare for extracts. The query's conditions on time change their answers at the cuts.
func (s *Store) PrepareExtracts(view *catalog.View, extracts []*Extract, cuts []timerange.Range, program *merge.Program, source merge.Source, zone pinot.Zone) *Scan {
	scan := s.compileForExtracts(view, program, source, zone)
	if scan == nil {
		return nil
	}
	for _, extract := range extracts {
		if extract.part.rows == 0 {
			continue
		}
		// The plan has checked its keys only for the time that the view's buckets serve.
		varies := func(k key) bool { return k.clock != nil && !k.clock.ConstantOver(view.Time.Grain, extract.span) }
		if !extract.answers(cuts) || slices.ContainsFunc(scan.keys, varies) {
			return nil
		}
		scan.parts = append(scan.parts, &held{Part: extract.part})
	}
	if len(scan.unanswered()) > 0 {
		return nil
	}
	return scan
}
