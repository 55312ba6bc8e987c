package memory

import (
	"slices"

	"decant/internal/pinot"
)

// filter is a condition on a row's keys: a test of one column, or else all of some
// terms. A test of a null holds or does not, so negation turns that into any logic.
type filter struct {
	negated bool
	terms   []*filter

	column int
	test   func(pinot.Value) bool
	equals []pinot.Value // if set, all the values that pass the test
	// positive is set in the place of a test, for a column of counts that must be above zero.
	positive bool

	// These are reused from part to part.
	codes         []int32     // of equals
	passing       []bool      // by code
	coded, tested *dictionary // that those two are for
	matching      []int32
}

func (f *filter) not() *filter {
	f.negated = !f.negated
	return f
}

func oneOf(column int, values []pinot.Value) *filter {
	set := make(map[pinot.Value]bool, len(values))
	f := &filter{column: column, test: func(v pinot.Value) bool { return set[v] }}
	for _, v := range values {
		if !set[v] {
			set[v], f.equals = true, append(f.equals, v)
		}
	}
	return f
}

// anyOf turns k = a OR k = b into a list, which needs no scan.
func anyOf(terms []*filter) *filter {
	if slices.ContainsFunc(terms, func(f *filter) bool { return f.negated || f.equals == nil || f.column != terms[0].column }) {
		for _, term := range terms {
			term.not()
		}
		return &filter{negated: true, terms: terms}
	}
	var values []pinot.Value
	for _, term := range terms {
		values = append(values, term.equals...)
	}
	return oneOf(terms[0].column, values)
}

// rowsOf lists the rows of a part that pass, in the space of rows.
func (f *filter) rowsOf(part *Part, rows []int32) []int32 {
	list, count := f.bestList(part)
	rows = slices.Grow(rows[:0], count)
	if list == nil {
		rows = span{0, int32(part.rows)}.appendRows(rows)
	} else {
		for _, code := range list.codes {
			rows = part.columns[list.column].appendRows(rows, code)
		}
	}
	return f.keep(part, rows)
}

// bestList finds, of the lists of values that a row must be in, the one with the
// fewest rows, and counts those. With no such list it counts all rows.
func (f *filter) bestList(part *Part) (list *filter, count int) {
	switch {
	case f == nil || f.negated:
		return nil, part.rows
	case f.equals != nil && len(f.equals) <= max(part.rows/16, shortList): // past that, a look at every row costs less
		for _, code := range f.codesIn(part) {
			count += part.columns[f.column].count(code)
		}
		return f, count
	}
	count = part.rows
	for _, term := range f.terms {
		if other, n := term.bestList(part); other != nil && n <= count {
			list, count = other, n
		}
	}
	return list, count
}

// shortList is the most values that a row's is compared with one by one.
const shortList = 4

// codesIn gives the codes of those of the filter's values that a part may have.
func (f *filter) codesIn(part *Part) []int32 {
	if d := part.columns[f.column].dictionary; f.coded != d {
		f.coded, f.codes = d, d.find(f.equals, f.codes[:0])
	}
	return f.codes
}

// keep drops the rows that fail, in place.
func (f *filter) keep(part *Part, rows []int32) []int32 {
	switch {
	case f == nil || len(rows) == 0:
		return rows
	case !f.negated:
		return f.match(part, rows)
	}
	f.matching = f.match(part, append(f.matching[:0], rows...))
	dropped := f.matching // which are in the order of rows
	if len(dropped) == 0 {
		return rows
	}
	return retain(rows, func(row int32) bool {
		if len(dropped) == 0 || dropped[0] != row {
			return true
		}
		dropped = dropped[1:]
		return false
	})
}

// match is keep without the negation.
func (f *filter) match(part *Part, rows []int32) []int32 {
	if f.positive {
		counts := part.columns[f.column].numbers
		return retain(rows, func(row int32) bool { return counts[row] > 0 })
	}
	if f.test == nil {
		for _, term := range f.terms {
			rows = term.keep(part, rows)
		}
		return rows
	}
	c := &part.columns[f.column]
	switch {
	case f.equals != nil && len(f.equals) <= shortList:
		codes := f.codesIn(part)
		if len(codes) == 0 {
			return rows[:0]
		}
		return retain(rows, func(row int32) bool { return slices.Contains(codes, c.codes[row]) })
	case f.tested == c.dictionary:
	case len(c.dictionary.all()) > slack*len(rows):
		return retain(rows, func(row int32) bool { return f.test(c.value(row)) })
	default:
		f.tested, f.passing = c.dictionary, f.passing[:0]
		for _, v := range c.dictionary.all() {
			f.passing = append(f.passing, f.test(v))
		}
	}
	if !slices.Contains(f.passing, false) { // as with the times of parts inside the range
		return rows
	}
	return retain(rows, func(row int32) bool { return f.passing[c.codes[row]] })
}

// retain, unlike slices.DeleteFunc, is inlined with its test.
func retain(rows []int32, passes func(row int32) bool) []int32 {
	kept := rows[:0]
	for _, row := range rows {
		if passes(row) {
			kept = append(kept, row)
		}
	}
	return kept
}
