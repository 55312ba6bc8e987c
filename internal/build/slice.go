package build

import (
	"fmt"

	"decant/catalog"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// slice is the groups of a range of time that lie in a range of one key, and whose keys hash into
// [from, to). No group is in two slices, so slices need no merging.
type slice struct {
	time     timerange.Range
	values   keyRange
	from, to int
}

const (
	allHashes = 1 << 24
	ways      = 4 // that a slice is split in
)

// wholeOf is the one slice that has all the groups of a range.
func wholeOf(r timerange.Range) slice { return slice{time: r, to: allHashes} }

// severalGrains reports whether the slice can be split by time.
func (s slice) severalGrains(time *catalog.Time) bool {
	return time != nil && time.Grain.Step(s.time.Start).End < s.time.End
}

// split divides a slice by time while it has several grains, and then by hash.
func split(s slice, time *catalog.Time) []slice {
	if !s.severalGrains(time) {
		return splitHashes(s)
	}
	var smaller []slice
	share := (s.time.End - s.time.Start) / ways
	for start := s.time.Start; start < s.time.End; {
		end := min(max(time.Grain.Floor(start+share), time.Grain.Step(start).End), s.time.End)
		smaller = append(smaller, slice{timerange.Range{Start: start, End: end}, s.values, s.from, s.to})
		start = end
	}
	return smaller
}

func splitHashes(s slice) (smaller []slice) {
	for width, i := (s.to-s.from)/ways, 0; width > 0 && i < ways; i++ {
		smaller = append(smaller, slice{s.time, s.values, s.from + i*width, s.from + (i+1)*width})
	}
	return smaller
}

// hashFilter keeps the groups of a slice, given the keys as a table spells them.
func hashFilter(s slice, keys []sql.Expr, nulls bool) sql.Expr {
	if s.to-s.from == allHashes {
		return nil
	}
	var text sql.Expr = sql.Str("")
	for _, key := range keys {
		var part sql.Expr = &sql.Cast{Value: key, Type: "STRING"}
		if nulls {
			part = &sql.Case{Whens: []sql.When{{If: sql.Apply(sql.IsNull, key), Then: sql.Str("")}}, Else: part}
		}
		text = sql.Fn("concat", text, part, sql.Str("|"))
	}
	hash := sql.Fn("md5", sql.Fn("toUtf8", text))
	upper := fmt.Sprintf("%06x", s.to)
	if s.to == allHashes {
		upper = "g"
	}
	return sql.Apply(sql.And, sql.Apply(sql.Ge, hash, sql.Str(fmt.Sprintf("%06x", s.from))), sql.Apply(sql.Lt, hash, sql.Str(upper)))
}
