package memory

import "slices"

// index lists the rows that have each code.
type index struct {
	// spans is, by code, a range of postings. Where each code's rows are adjacent, as
	// in the column that a part is sorted by, there are no postings and it is the rows.
	spans    []span
	postings []int32
}

type span struct{ start, end int32 }

func newIndex(codes []int32) index {
	spans, adjacent := make([]span, slices.Max(codes)+1), true
	for row, code := range codes {
		s := &spans[code]
		if s.end == 0 {
			s.start, s.end = int32(row), int32(row)
		}
		adjacent = adjacent && s.end == int32(row)
		s.end++
	}
	if adjacent {
		return index{spans: spans}
	}
	var next int32
	for code, s := range spans {
		spans[code], next = span{next, next}, next+s.end-s.start
	}
	postings := make([]int32, len(codes))
	for row, code := range codes {
		postings[spans[code].end] = int32(row)
		spans[code].end++
	}
	return index{spans, postings}
}

// spanOf is empty for a code that the dictionary got from a later part.
func (x *index) spanOf(code int32) span {
	if int(code) >= len(x.spans) {
		return span{}
	}
	return x.spans[code]
}

func (x *index) count(code int32) int {
	s := x.spanOf(code)
	return int(s.end - s.start)
}

func (x *index) appendRows(rows []int32, code int32) []int32 {
	s := x.spanOf(code)
	if x.postings != nil {
		return append(rows, x.postings[s.start:s.end]...)
	}
	return s.appendRows(rows)
}

func (s span) appendRows(rows []int32) []int32 {
	for row := s.start; row < s.end; row++ {
		rows = append(rows, row)
	}
	return rows
}
