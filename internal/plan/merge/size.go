package merge

import (
	"decant/internal/pinot"
)

// What the pieces of a group take in memory, in bytes, with the room that their slices
// and maps keep for growth.
const (
	groupOverhead = 176 // the Group, its place in All and in the index, and its rank
	valueSize     = 32
	keySize       = valueSize + 16 // the value, and its part of the index's key
	stateOverhead = 72
	cellSize      = 48
)

// GroupSize is the memory that a group takes, apart from the text of its keys and from
// the states that grow with their input.
func (p *Program) GroupSize() pinot.ByteSize {
	size := groupOverhead + keySize*(len(p.Query.Keys)+len(p.Derived)) + cellSize*len(p.order)
	for _, state := range p.States {
		size += stateOverhead + state.Bytes()/2 // as text it is twice as long
	}
	return pinot.ByteSize(size)
}

// ReplyRowSize guesses the memory that one group takes in the reply to a leg.
func (p *Program) ReplyRowSize() pinot.ByteSize {
	const keyText = 16
	keys := len(p.Query.Keys) + len(p.Derived)
	text := keys * keyText
	for _, state := range p.States {
		text += state.Bytes()
	}
	return pinot.ReplySize(text, keys+len(p.States)+2) // a marker and a count may come too
}

// chargeStep is how much is charged at once, so that a loop over groups seldom takes a lock.
const chargeStep = 16 << 10

// Charge tells the Meter of memory that goes with the groups.
func (g *Groups) Charge(size pinot.ByteSize) error {
	g.credit -= size
	if g.credit >= 0 {
		return nil
	}
	owed := chargeStep - g.credit
	g.credit = chargeStep
	return g.Meter.Charge(owed)
}

func textSize(keys []pinot.Value) (size pinot.ByteSize) {
	for _, key := range keys {
		size += pinot.ByteSize(len(key.Text()))
	}
	return size
}

// rowSize is the memory that a finished row takes, with its text in a reply that grows by copying.
func rowSize(row []Cell) (size pinot.ByteSize) {
	const numberText = 24
	for _, cell := range row {
		size += pinot.ByteSize(cellSize + 3*(numberText+len(cell.Value.Text())))
	}
	return size
}
