package memory

import (
	"slices"

	"decant/internal/pinot"
)

// Part is the keys and states of one part's rows.
type Part struct {
	rows    int
	bytes   int64    // without the dictionaries
	grown   int64    // the bytes that it added to those
	columns []column // in the order of fieldsOf
}

// column holds its values in one of three forms. A scan of a few rows in each of many
// parts mostly waits for memory, so each form takes as few steps to a value as it can.
type column struct {
	// Keys, and states of other types: each row's code in a dictionary, and an index.
	dictionary *dictionary
	codes      []int32
	index

	numbers []float64

	// Sketches: row i is blob[ends[i]:ends[i+1]]. With no ends, all have one width.
	blob  []byte
	ends  []int32
	width int32
}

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
// index. It reports the bytes that this added to the dictionary.
func (c *column) encode(values []pinot.Value, like *dictionary) int64 {
	c.dictionary = dictionaryFor(values, like)
	codes, grown := c.dictionary.add(values)
	for row, position := range c.codes {
		c.codes[row] = codes[position]
	}
	c.index = newIndex(c.codes)
	return grown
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
	return int64(4*(len(c.codes)+len(c.postings)+len(c.ends)) + 8*(len(c.spans)+len(c.numbers)) + len(c.blob))
}
