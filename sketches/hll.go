package sketches

import (
	"encoding/binary"
	"fmt"
)

const hllHeaderSize = 8

// hll is the HyperLogLog of DISTINCTCOUNTHLL. Its bytes are big-endian:
//
//	int32 log2m, int32 length of the words in bytes, the words of registers
type hll struct{ registers }

// NewHLL returns an empty HyperLogLog of 2^log2m registers, as in
// DISTINCTCOUNTHLL(column, log2m). Its count equals Pinot's in any merge order.
func NewHLL(log2m int) (Counter, error) {
	if log2m < 1 || log2m > maxLog2m {
		return nil, fmt.Errorf("HLL: log2m is %d, want 1 to %d", log2m, maxLog2m)
	}
	return &hll{registers{log2m: log2m}}, nil
}

// HLLSize returns the log2m of a serialized HyperLogLog.
func HLLSize(serialized []byte) (log2m int, err error) {
	decoded, err := decodeHLL(serialized)
	return decoded.log2m, err
}

// decodeHLL returns registers that point into b.
func decodeHLL(b []byte) (registers, error) {
	if len(b) < hllHeaderSize {
		return registers{}, fmt.Errorf("read HLL: %w", errTruncated)
	}
	log2m := binary.BigEndian.Uint32(b)
	size := binary.BigEndian.Uint32(b[4:])
	decoded, err := decodeRegisters(uint64(log2m), uint64(size), b[hllHeaderSize:])
	if err != nil {
		return registers{}, fmt.Errorf("read HLL: %w", err)
	}
	return decoded, nil
}

func (h *hll) Merge(serialized []byte) error {
	other, err := decodeHLL(serialized)
	if err != nil {
		return err
	}
	return h.merge(other)
}

func (h *hll) Bytes() []byte {
	b := make([]byte, 0, hllHeaderSize+h.size())
	b = binary.BigEndian.AppendUint32(b, uint32(h.log2m))
	b = binary.BigEndian.AppendUint32(b, uint32(h.size()))
	return h.appendTo(b)
}

// hllTerms has a negative last term because Pinot's library computes 2^31 in a
// signed 32-bit integer.
var hllTerms = func() *registerTerms {
	terms := inversePowersOfTwo()
	terms[registerMax] *= -1
	return terms
}()

// Count follows Pinot in leaving out the paper's correction for large counts, and
// in counting linearly even when no register is zero, which gives math.MaxInt64.
func (h *hll) Count() int64 {
	estimate, zeros := h.rawEstimate(hllTerms)
	if estimate <= 2.5*float64(h.count()) {
		estimate = h.linearCount(zeros)
	}
	return round(estimate)
}
