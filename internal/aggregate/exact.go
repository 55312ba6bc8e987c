package aggregate

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"unicode/utf16"

	"decant/internal/pinot"
	"decant/sketches"
)

// This file has the exact set of a group's values, and the functions that finish from it.

// collection is what a set and counts by value have in common.
type collection struct {
	flaw   error
	stored []byte // as last serialized; nil if that is out of date
}

// changed notes the outcome of adding something.
func (c *collection) changed(err error) {
	c.flaw = cmp.Or(c.flaw, err)
	c.stored = nil
}

func (c *collection) spoiled() error { return c.flaw }

func (c *collection) bytesOf(contents sketches.Sketch) []byte {
	if c.stored == nil {
		c.stored = contents.Bytes()
	}
	return c.stored
}

// Abandon spoils a Collector that cannot be given all of its values.
func Abandon(a Accumulator) {
	a.(interface{ changed(error) }).changed(errors.New("the group has too many distinct values to keep"))
}

// labelOf is the type that Pinot stores values as, which decides how it hashes them.
func labelOf(t pinot.DataType) sketches.Label {
	switch t {
	case pinot.Boolean:
		t = pinot.Int
	case pinot.Timestamp:
		t = pinot.Long
	case pinot.JSON:
		t = pinot.String
	}
	return sketches.Label(t)
}

// integerOf stands for a primitive in a set or in counts. A FLOAT or DOUBLE goes by its bits, as in Pinot's sets.
func integerOf(v pinot.Value) int64 {
	if v.Kind() == pinot.RealKind {
		return int64(math.Float64bits(v.Float()))
	}
	return v.Int()
}

// doubleOf undoes integerOf.
func doubleOf(n int64, label sketches.Label) float64 {
	if pinot.DataType(label).Integral() {
		return float64(n)
	}
	return math.Float64frombits(uint64(n))
}

func isText(v pinot.Value) bool { return v.Kind() == pinot.TextKind || v.Kind() == pinot.DecimalKind }

type valueSet struct {
	collection
	members sketches.Set
}

func (s *valueSet) Collect(v pinot.Value, t pinot.DataType, _ int64) {
	if v.IsNull() {
		return
	}
	s.changed(s.members.Label.Adopt(labelOf(t)))
	if isText(v) {
		s.members.AddText(v.Text())
	} else {
		s.members.AddInteger(integerOf(v))
	}
}

func (s *valueSet) Merge(stored []byte) error {
	s.changed(s.members.Merge(stored))
	return nil
}

func (s *valueSet) mergeInto(other Accumulator) error {
	target := other.(*valueSet)
	target.changed(s.flaw)
	return target.Merge(s.bytesOf(&s.members))
}

func (s *valueSet) Add(cells []pinot.Value) error { return addHex(s, cells) }
func (s *valueSet) Footprint() int                { return s.members.Footprint() }
func (s *valueSet) tooLarge() bool                { return len(s.bytesOf(&s.members)) > MaxStateBytes }
func (s *valueSet) empty() bool                   { return s.members.Label == "" }

func (s *valueSet) Cells() []pinot.Value {
	if s.flaw != nil {
		return unreadable
	}
	return binaryCell(s.bytesOf(&s.members))
}

func membersOf(a Accumulator) *sketches.Set { return &a.(*valueSet).members }

func distinctCount(_ *Measure, states []Accumulator) (pinot.Value, error) {
	return pinot.Whole(membersOf(states[0]).Count()), nil
}

// smartThreshold is the number of values past which Pinot's SMART functions turn to a sketch.
const smartThreshold = 100_000

func smartCount(m *Measure, states []Accumulator) (pinot.Value, error) {
	count := membersOf(states[0]).Count()
	if count > smartThreshold {
		return pinot.Value{}, fmt.Errorf("%v is an estimate above %d values", m.Call, smartThreshold)
	}
	return pinot.Whole(count), nil
}

func hashedCount(_ *Measure, states []Accumulator) (pinot.Value, error) {
	hashes, err := hashesOf(membersOf(states[0]))
	return pinot.Whole(hashes.Count()), err
}

// hashesOf gives what Pinot's bitmap of some values holds: the 32 bits of Java's hash code of each.
// So two values may count as one. It takes BYTES for serialized bitmaps.
func hashesOf(values *sketches.Set) (*sketches.Set, error) {
	t := pinot.DataType(values.Label)
	if t == pinot.Int {
		return values, nil
	}
	hashes := &sketches.Set{}
	for n := range values.Integers() {
		hashes.AddInteger(int64(numberHash(n, t)))
	}
	for text := range values.Texts() {
		if t == pinot.String {
			hashes.AddInteger(int64(textHash(text)))
			continue
		}
		bitmap, err := hex.DecodeString(text)
		if t != pinot.Bytes || err != nil || hashes.AddBitmap(bitmap) != nil {
			return hashes, fmt.Errorf("Pinot cannot put the %s %.40q in a bitmap", t, text) //nolint:staticcheck // a name
		}
	}
	return hashes, nil
}

// numberHash takes what integerOf gave for a LONG, a FLOAT or a DOUBLE.
func numberHash(n int64, t pinot.DataType) int32 {
	const floatNaN, doubleNaN = 0x7FC00000, 0x7FF80000 // Java's bits for a NaN are not Go's
	f := math.Float64frombits(uint64(n))
	switch {
	case t == pinot.Float && math.IsNaN(f):
		return floatNaN
	case t == pinot.Float:
		return int32(math.Float32bits(float32(f)))
	case t == pinot.Double && math.IsNaN(f):
		return doubleNaN
	}
	return int32(n ^ n>>32)
}

func textHash(text string) (hash int32) {
	var units [2]uint16
	for _, r := range text {
		for _, unit := range utf16.AppendRune(units[:0], r) {
			hash = 31*hash + int32(unit)
		}
	}
	return hash
}

func distinctSum(m *Measure, states []Accumulator) (pinot.Value, error) {
	members := membersOf(states[0])
	if members.Label == "" {
		return pinot.Value{}, nil
	}
	if !pinot.DataType(members.Label).Numeric() {
		return pinot.Value{}, fmt.Errorf("%v takes numbers, not values of %s", m.Call, members.Label)
	}
	total := 0.0
	for n := range members.Integers() {
		total += doubleOf(n, members.Label)
	}
	return pinot.Real(total), nil
}

func distinctMean(m *Measure, states []Accumulator) (pinot.Value, error) {
	total, err := distinctSum(m, states)
	if err != nil || total.IsNull() {
		return total, err
	}
	return pinot.Real(total.Float() / float64(membersOf(states[0]).Count())), nil
}
