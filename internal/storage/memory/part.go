package memory

import (
	"slices"
	"sync/atomic"

	"decant/internal/pinot"
)

// Part is the keys and states of one part's rows.
type Part struct {
	id      partID
	rows    int
	bytes   int64           // without the dictionaries
	growth  int64           // the bytes that it adds to those
	columns []column        // in the order of fieldsOf
	missing [][]pinot.Value // from each column's dictionary, until the part is admitted
	// keepsNulls says that the part was read with null handling.
	keepsNulls bool
}

// partID names a Part without keeping it in memory.
type partID uint64

var partsMade atomic.Uint64

// shares reports whether two parts of a view have a dictionary in common.
func (p *Part) shares(other *Part) bool {
	for i := 0; other != nil && i < len(p.columns); i++ {
		if d := p.columns[i].dictionary; d != nil && d == other.columns[i].dictionary {
			return true
		}
	}
	return false
}

// admit makes a part readable. Until then it leaves shared dictionaries alone, so that
// one which turns out not to fit leaves nothing behind. No other part of its view may
// be admitted between its loading and this.
func (p *Part) admit() {
	for i, missing := range p.missing {
		if len(missing) > 0 {
			p.columns[i].dictionary.add(missing)
		}
	}
	p.missing = nil
}

// column holds its values in one of three forms. A scan of a few rows in each of many
// parts mostly waits for memory, so each form takes as few steps to a value as it can.
type column struct {
	// Keys, and states of other types: each row's code in a dictionary, and an index.
	dictionary *dictionary
	codes      []int32
	index

	numbers []float64
	// nullRows are those in which a state is null. They hold its default.
	nullRows []int32

	// Sketches: row i is blob[ends[i]:ends[i+1]]. With no ends, all have one width.
	blob  []byte
	ends  []int32
	width int32
}

// columnBytes is what a column takes besides its rows, which counts in small parts.
const columnBytes = 256

func (c *column) value(row int32) pinot.Value {
	if c.numbers != nil {
		return pinot.Real(c.numbers[row])
	}
	return c.dictionary.all()[c.codes[row]]
}

func (c *column) holdsSketches() bool { return c.dictionary == nil && c.numbers == nil }

func (c *column) sketch(row int32) []byte {
	if c.ends == nil {
		return c.blob[row*c.width:][:c.width]
	}
	return c.blob[c.ends[row]:c.ends[row+1]]
}

// encode gives a column, whose codes are positions in values, its dictionary and its
// index. It gives the values that the dictionary has yet to get.
func (c *column) encode(values []pinot.Value, like *dictionary) []pinot.Value {
	c.dictionary = dictionaryFor(values, like)
	codes, missing := c.dictionary.foresee(values)
	for row, position := range c.codes {
		c.codes[row] = codes[position]
	}
	c.index = newIndex(c.codes)
	return missing
}

// trim frees what a filled column does not need, and gives its size.
func (c *column) trim() (bytes int64) {
	even := len(c.ends) > 1
	for row, end := range c.ends {
		even = even && int(end) == row*int(c.ends[1])
	}
	if even {
		c.width, c.ends = c.ends[1], nil
	}
	c.codes, c.numbers, c.blob, c.ends = slices.Clone(c.codes), slices.Clone(c.numbers), slices.Clone(c.blob), slices.Clone(c.ends)
	return columnBytes + int64(4*(len(c.codes)+len(c.postings)+len(c.ends)+cap(c.nullRows))+8*(len(c.spans)+len(c.numbers))+len(c.blob))
}
