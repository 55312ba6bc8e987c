package catalog

import (
	"cmp"
	"slices"
	"strconv"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// Part is rows of one bucket that lie together in a segment of the storage table. Besides its Rows
// it has a marker row. Small parts share a segment, since each segment costs Pinot far more than its rows.
type Part struct {
	// Name is never used for another part. It is also the segment's, unless that is Shared.
	Name string `json:"name"`
	Rows int64  `json:"rows"`
	Contents
	Shared Place `json:"shared,omitzero"`
	// Removed differs from one edition to the next. Those rows still count among the Rows.
	Removed Removed `json:"removed,omitzero"`
}

// Place is where a part lies in a segment that holds others too.
type Place struct {
	Segment string `json:"segment"`
	// First is the $docId of the part's first row, and Of is the number of the segment's rows.
	First int64 `json:"first"`
	Of    int64 `json:"of"`
}

// Segment names the segment that holds the part.
func (p Part) Segment() string { return cmp.Or(p.Shared.Segment, p.Name) }

// StoredRows is the number of rows of every kind that the part has in its segment.
func (p Part) StoredRows() int64 { return p.Rows + p.Twins + 1 }

// PartsOf lists the parts of buckets.
func PartsOf(buckets ...*Bucket) []Part {
	var parts []Part
	for _, bucket := range buckets {
		parts = append(parts, bucket.Parts...)
	}
	return parts
}

// PartNames tells apart the parts of buckets, and one part as rows are removed from it. It does not name their segments.
func PartNames(buckets ...*Bucket) []string {
	var names []string
	for _, part := range PartsOf(buckets...) {
		if part.Removed.Count > 0 {
			part.Name += "-" + strconv.FormatInt(part.Removed.Count, 10)
		}
		names = append(names, part.Name)
	}
	return names
}

// SegmentNames lists, each once, the segments that hold the parts of buckets.
func SegmentNames(buckets ...*Bucket) []string {
	var names []string
	for _, part := range PartsOf(buckets...) {
		names = append(names, part.Segment())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// InParts is the filter that keeps all the rows of some parts in the storage table, and no other.
func InParts(parts ...Part) sql.Expr {
	var whole []string
	var shared []Part
	for _, part := range parts {
		if part.Shared.Segment == "" {
			whole = append(whole, part.Name)
		} else {
			shared = append(shared, part)
		}
	}
	var filters []sql.Expr
	for _, s := range stretchesOf(shared) {
		if s.place.First == 0 && s.rows == s.place.Of {
			whole = append(whole, s.place.Segment)
		} else {
			filters = append(filters, inRows(s.place.Segment, s.place.First, s.place.First+s.rows))
		}
	}
	if len(whole) > 0 || len(filters) == 0 {
		filters = append(filters, pinot.InSegments(whole))
	}
	return sql.Apply(sql.Or, filters...)
}

// InPartRows keeps up to count of a part's rows, from a position within the part. Those that its Rows count come first.
func InPartRows(part Part, first, count int64) sql.Expr {
	end := first + count
	if part.Shared.Segment != "" {
		end = min(end, part.StoredRows())
	}
	return inRows(part.Segment(), part.Shared.First+first, part.Shared.First+end)
}

func inRows(segment string, first, end int64) sql.Expr {
	return sql.Apply(sql.And, pinot.InSegments([]string{segment}),
		sql.Apply(sql.Ge, pinot.DocID, sql.Int(first)), sql.Apply(sql.Lt, pinot.DocID, sql.Int(end)))
}

// stretch is parts that follow each other in a shared segment.
type stretch struct {
	place Place // of the first
	rows  int64
}

// stretchesOf joins neighbours among some shared parts, which it sorts.
func stretchesOf(parts []Part) []stretch {
	slices.SortFunc(parts, func(a, b Part) int {
		return cmp.Or(cmp.Compare(a.Shared.Segment, b.Shared.Segment), cmp.Compare(a.Shared.First, b.Shared.First))
	})
	var stretches []stretch
	for _, part := range parts {
		if len(stretches) > 0 {
			last := &stretches[len(stretches)-1]
			if last.place.Segment == part.Shared.Segment && last.place.First+last.rows == part.Shared.First {
				last.rows += part.StoredRows()
				continue
			}
		}
		stretches = append(stretches, stretch{part.Shared, part.StoredRows()})
	}
	return stretches
}
