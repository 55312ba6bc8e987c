package aggregate

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

// MaxStateBytes is the most that one group's state may take in storage. As hex it stays under the
// 20 million characters that Pinot's reader of JSON allows a text.
const MaxStateBytes = 8 << 20

// unreadable takes the place of a state that cannot be stored. Every format refuses it.
var unreadable = []pinot.Value{pinot.Text("ff")}

func binaryCell(stored []byte) []pinot.Value {
	if len(stored) > MaxStateBytes {
		return unreadable
	}
	return []pinot.Value{pinot.Text(hex.EncodeToString(stored))}
}

func addHex(into Binary, cells []pinot.Value) error {
	stored, err := hex.DecodeString(cells[0].Text())
	if err != nil {
		return err
	}
	return into.Merge(stored)
}

// packed stores the cells of another Accumulator together in one column of BYTES. That suits the states
// whose cells vary in type or number, and those for which no neutral value exists.
type packed struct{ inner Accumulator }

// packedKind is read by Pinot as plain cells, and stored packed.
func packedKind(noun string, read reading, facts Facts, inner func() Accumulator) kind {
	facts.Opaque = true
	return kind{
		noun: noun, cells: binaryCells, read: read, facts: facts, bytes: fixed(32),
		adapt:       func(cells []pinot.Value) ([]pinot.Value, error) { return binaryCell(pack(cells)), nil },
		accumulator: func(int) (Accumulator, error) { return &packed{inner()}, nil },
	}
}

func (p *packed) Add(cells []pinot.Value) error { return addHex(p, cells) }

func (p *packed) Merge(stored []byte) error {
	cells, err := unpack(stored)
	if err != nil {
		return err
	}
	return p.inner.Add(cells)
}

func (p *packed) Cells() []pinot.Value { return binaryCell(pack(p.inner.Cells())) }
func (p *packed) empty() bool          { return HoldsNull(p.inner) }

// unpacked gives the cells of a packed Accumulator.
func unpacked(a Accumulator) []pinot.Value { return a.(*packed).inner.Cells() }

// pack writes each value as a letter for its kind and eight bytes. For a text those are its length,
// and it follows. For an array they are the number of its elements, which follow.
func pack(values []pinot.Value) []byte {
	var b []byte
	head := func(letter byte, word uint64) { b = binary.LittleEndian.AppendUint64(append(b, letter), word) }
	for _, v := range values {
		switch v.Kind() {
		case pinot.NullKind:
			head('n', 0)
		case pinot.WholeKind:
			head('w', uint64(v.Int()))
		case pinot.RealKind:
			head('r', math.Float64bits(v.Float()))
		case pinot.BoolKind:
			head('b', uint64(v.Int()))
		case pinot.TimeKind:
			head('t', uint64(v.Int()))
		case pinot.ArrayKind:
			elements := v.Elements()
			head('a', uint64(len(elements)))
			b = append(b, pack(elements)...)
		default:
			head('s', uint64(len(v.Text())))
			b = append(b, v.Text()...)
		}
	}
	return b
}

const headBytes = 9

var errCutShort = errors.New("a stored state ends too early")

func unpack(b []byte) ([]pinot.Value, error) {
	var values []pinot.Value
	for len(b) > 0 {
		v, rest, err := unpackOne(b)
		if err != nil {
			return nil, err
		}
		values = append(values, v)
		b = rest
	}
	if values == nil {
		return nil, errCutShort
	}
	return values, nil
}

func unpackOne(b []byte) (v pinot.Value, rest []byte, err error) {
	if len(b) < headBytes {
		return v, nil, errCutShort
	}
	word := binary.LittleEndian.Uint64(b[1:])
	rest = b[headBytes:]
	switch b[0] {
	case 'n':
		return v, rest, nil
	case 'w':
		return pinot.Whole(int64(word)), rest, nil
	case 'r':
		return pinot.Real(math.Float64frombits(word)), rest, nil
	case 'b':
		return pinot.Bool(word != 0), rest, nil
	case 't':
		return pinot.Time(timerange.Instant(word)), rest, nil
	case 's':
		if word > uint64(len(rest)) {
			return v, nil, errCutShort
		}
		return pinot.Text(string(rest[:word])), rest[word:], nil
	case 'a':
		return unpackArray(word, rest)
	}
	return v, nil, fmt.Errorf("a stored state has a value of the unknown kind %q", b[0])
}

func unpackArray(length uint64, b []byte) (array pinot.Value, rest []byte, err error) {
	if length > uint64(len(b)/headBytes) {
		return array, nil, errCutShort
	}
	elements := make([]pinot.Value, length)
	for i := range elements {
		if b[0] != 'w' && b[0] != 'r' {
			return array, nil, errors.New("a stored array holds something other than numbers")
		}
		elements[i], b, _ = unpackOne(b) // the length was checked
	}
	return pinot.Array(elements), b, nil
}
