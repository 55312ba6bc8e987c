package pinot

import (
	"bytes"
	"io"
)

// ByteSize is an amount of memory.
type ByteSize int64

// A Meter is told of memory before that is taken, and may refuse it. A nil Meter allows all.
type Meter func(ByteSize) error

// Charge asks for memory.
func (m Meter) Charge(size ByteSize) error {
	if m == nil {
		return nil
	}
	return m(size)
}

// ReplySize is the most memory that a reply takes while it is read: its text, a copy of
// that in the cells, and for each cell a header in a slice that has room to grow.
func ReplySize(text, cells int) ByteSize { return ByteSize(2*text + 64*cells) }

// meteredBody charges for a reply as it arrives, so that one which is too large is cut short.
type meteredBody struct {
	io.ReadCloser
	meter   Meter
	charged ByteSize
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	size := ReplySize(n, bytes.Count(p[:n], []byte(",")))
	refused := b.meter.Charge(size)
	if refused != nil {
		return 0, refused
	}
	b.charged += size
	return n, err
}
