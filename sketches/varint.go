package sketches

import (
	"encoding/binary"
	"errors"
)

// reader takes varints, and texts that follow their length, from the front of one of Decant's
// own formats. After its first error it gives only zeros.
type reader struct {
	rest string
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = ""
}

func (r *reader) number() uint64 {
	var n uint64
	for i := range min(len(r.rest), binary.MaxVarintLen64) {
		b := r.rest[i]
		n |= uint64(b&0x7F) << (7 * i)
		if b < 0x80 {
			r.rest = r.rest[i+1:]
			return n
		}
	}
	r.fail(errTruncated)
	return 0
}

// count reads a number of things that each take a byte or more, so that damage cannot cause a large allocation.
func (r *reader) count() int {
	n := r.number()
	if n > uint64(len(r.rest)) {
		r.fail(errTruncated)
		return 0
	}
	return int(n)
}

func (r *reader) text() string {
	length := r.count()
	text := r.rest[:length]
	r.rest = r.rest[length:]
	return text
}

// end gives the first error, or one for bytes that are left over.
func (r *reader) end() error {
	if r.rest != "" {
		return errors.New("bytes follow its end")
	}
	return r.err
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}
