package aggregate

import (
	"cmp"

	"decant/internal/pinot"
)

// Facts are what other packages need to know about a kind of state. They are set in the table
// of kinds, so that no other package lists kinds.
type Facts struct {
	// IgnoresRepeats says that a row met twice leaves the state as it is. The state of a
	// view's key can then be read from the view's rows as if they were the base table's.
	IgnoresRepeats bool
	// IgnoresType says that equal numbers give the same state, whatever their type.
	IgnoresType bool
	// AddsUp says that Pinot sums the argument.
	AddsUp bool
	// OneSize says that Pinot rolls stored states up only if they are all of one length.
	OneSize bool
	// InDictionary says that Pinot takes the state of a whole column from its dictionary, with no scan.
	InDictionary bool
	// FailsOnNoRows says that Pinot may fail on a query that has the state and matches no row.
	FailsOnNoRows bool
	// FailsOnEmptyGroup says that Pinot may fail on a group that the state's FILTER leaves no row.
	FailsOnEmptyGroup bool
	// NeedsRows says that Pinot may fail to give the state of no rows. It is read by groups, and never under a FILTER.
	NeedsRows bool
	// ByValue says that the state is read by grouping on its argument, into a Collector.
	ByValue bool
	// Opaque says that the stored format is Decant's own. Pinot cannot roll it up, and returns each distinct state.
	Opaque bool
	// Foreign says that only Pinot can merge the state. See Pieces.
	Foreign bool
	// BreaksTies says that the state depends on the order of the base table's rows, so no view's rows can give it.
	BreaksTies bool
	// StarTreeSize is the size of a star-tree's sketches under quirk.StarTreeIgnoresSketchSize,
	// or 0 if a star-tree holds none.
	StarTreeSize int
	Agreement    Agreement
}

// Agreement says how closely two right values of an aggregate agree.
type Agreement int

// The degrees of agreement, from the closest.
const (
	Exact     Agreement = iota
	Rounded             // the last digits depend on the order in which rows were added
	Unbounded           // no tolerance is known to hold
)

// Facts gives the facts of the kind.
func (k Kind) Facts() Facts { return kinds[k].facts }

// Bytes guesses the size of the state as text.
func (s State) Bytes() int {
	const number = 24
	return number + 2*s.measure(kinds[s.Kind].bytes)
}

// LeastBytes is the memory that a sketch takes even when it is empty, where that is considerable.
func (s State) LeastBytes() int { return s.measure(kinds[s.Kind].leastBytes) }

// MostBytes is the memory that a state may grow to as others are merged into it. It is 0
// for a state that stays near its Bytes.
func (s State) MostBytes() int { return s.measure(kinds[s.Kind].mostBytes) }

func (s State) measure(bytes func(size int) int) int {
	if bytes == nil {
		return 0
	}
	return bytes(s.Size)
}

// StoredBytes guesses what Pinot stores of the state for a group of some rows. For a kind that is read
// ByValue it is given the group's distinct values instead, and the bytes that one of them takes.
func (s State) StoredBytes(rows, valueBytes float64) float64 {
	const number, header = 8, 24
	switch {
	case s.Kind.Facts().ByValue:
		return header + rows*valueBytes
	case s.Kind.Cells()[0].Type != pinot.Bytes:
		return float64(number * len(s.Kind.Cells()))
	}
	// A sketch of few rows is short, or has so many zeros that it compresses.
	full := cmp.Or(s.LeastBytes(), s.MostBytes()/4, s.measure(kinds[s.Kind].bytes))
	return header + min(number*rows, float64(full))
}
