package sketches

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Counts says exactly how often each of some integers was met. Its format is Decant's own, in
// varints: the length of the label and the label, the number of integers, and then for each,
// ascending, its distance from the one before and its count. The zero Counts is empty.
type Counts struct {
	Label Label
	Of    map[int64]int64
}

// Add counts an integer some more times.
func (c *Counts) Add(n, times int64) {
	if c.Of == nil {
		c.Of = map[int64]int64{}
	}
	c.Of[n] = min(c.Of[n]+times, maxDigestWeight)
}

// Merge adds serialized Counts.
func (c *Counts) Merge(serialized []byte) error {
	r := &reader{rest: string(serialized)}
	label := c.Label
	clash := label.Adopt(Label(r.text()))
	pairs := make([][2]int64, r.count())
	var previous int64
	for i := range pairs {
		previous += int64(r.number())
		times := r.number()
		if times == 0 || times > maxDigestWeight {
			r.fail(errors.New("a count is out of range"))
		}
		pairs[i] = [2]int64{previous, int64(times)}
	}
	if err := errors.Join(r.end(), clash); err != nil {
		return fmt.Errorf("read counts: %w", err)
	}
	c.Label = label
	for _, pair := range pairs {
		c.Add(pair[0], pair[1])
	}
	return nil
}

// Footprint is about the memory that the counts take.
func (c *Counts) Footprint() int { return 48 * len(c.Of) }

// Bytes serializes the counts.
func (c *Counts) Bytes() []byte {
	b := appendText(nil, string(c.Label))
	b = binary.AppendUvarint(b, uint64(len(c.Of)))
	var previous int64
	for _, n := range slices.Sorted(maps.Keys(c.Of)) {
		b = binary.AppendUvarint(b, uint64(n-previous))
		b = binary.AppendUvarint(b, uint64(c.Of[n]))
		previous = n
	}
	return b
}
