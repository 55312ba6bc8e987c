package memory

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"strings"
	"unsafe"

	"decant/internal/pinot"
)

// Part is the keys and states of one part's rows.
type Part struct {
	rows    int
	bytes   int64
	columns []column // in the order of fieldsOf
}

// column holds its values in one of three forms.
type column struct {
	// Keys, and states of other types: a dictionary, each row's code in it, and for
	// each code its rows, which are postings[starts[code]:starts[code+1]].
	dictionary       []pinot.Value
	slots            []int32 // a hash table of each code plus one
	codes            []int32
	starts, postings []int32

	numbers []float64

	// Sketches: row i is blob[ends[i]:ends[i+1]].
	blob []byte
	ends []int32
}

func (c *column) value(row int32) pinot.Value {
	if c.numbers != nil {
		return pinot.Real(c.numbers[row])
	}
	return c.dictionary[c.codes[row]]
}

func (c *column) sketch(row int32) []byte { return c.blob[c.ends[row]:c.ends[row+1]] }

func (c *column) rowsWith(code int32) []int32 { return c.postings[c.starts[code]:c.starts[code+1]] }

// hashed is a value that is ready to be looked up in any dictionary.
type hashed struct {
	value pinot.Value
	hash  uint64
}

var seed = maphash.MakeSeed()

func hash(v pinot.Value) hashed { return hashed{v, maphash.Comparable(seed, v)} }

// slot is where v's code is, or would be.
func (c *column) slot(v hashed) *int32 {
	for i := v.hash; ; i++ {
		if slot := &c.slots[i&uint64(len(c.slots)-1)]; *slot == 0 || c.dictionary[*slot-1] == v.value {
			return slot
		}
	}
}

// code gives -1 for a value that no row holds.
func (c *column) code(v hashed) int32 { return *c.slot(v) - 1 }

// seal readies a filled column for reading, and gives its size.
func (c *column) seal() (bytes int64) {
	c.numbers, c.blob, c.ends = slices.Clone(c.numbers), slices.Clone(c.blob), slices.Clone(c.ends) // to their size
	if c.codes != nil {
		c.dictionary, c.codes = slices.Clone(c.dictionary), slices.Clone(c.codes)
		bytes = int64(len(c.dictionary)*int(unsafe.Sizeof(pinot.Value{})) + c.packTexts())
		c.index()
	}
	return bytes + int64(4*(len(c.slots)+len(c.codes)+len(c.starts)+len(c.postings)+len(c.ends))+8*len(c.numbers)+len(c.blob))
}

// packTexts puts the dictionary's strings side by side, where a scan finds them in
// the CPU's cache, and gives their size.
func (c *column) packTexts() int {
	texts := make([]string, len(c.dictionary))
	for code, v := range c.dictionary {
		texts[code] = v.Text()
	}
	packed, at := strings.Join(texts, ""), 0
	for code, text := range texts {
		if c.dictionary[code].Kind() == pinot.TextKind {
			c.dictionary[code] = pinot.Text(packed[at : at+len(text)])
		}
		at += len(text)
	}
	return at
}

// index hashes the dictionary and lists each value's rows.
func (c *column) index() {
	c.starts = make([]int32, len(c.dictionary)+1)
	c.slots = make([]int32, 2<<bits.Len(uint(len(c.dictionary)))) // at most half full
	for code, v := range c.dictionary {
		*c.slot(hash(v)) = int32(code) + 1
	}
	for _, code := range c.codes {
		c.starts[code+1]++
	}
	for code := range c.dictionary {
		c.starts[code+1] += c.starts[code]
	}
	next := slices.Clone(c.starts)
	c.postings = make([]int32, len(c.codes))
	for row, code := range c.codes {
		c.postings[next[code]] = int32(row)
		next[code]++
	}
}
