package sketches

import (
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	hllPlusVersion = 0xFFFFFFFE // -2
	minPrecision   = 4
)

// hllPlus is the dense HyperLogLog++ of DISTINCTCOUNTHLLPLUS. Its bytes are
//
//	big-endian int32 -2
//	varints p, sp, form (0 is dense), length of the words in bytes
//	the words of registers
type hllPlus struct{ registers }

// NewHLLPlus returns an empty HyperLogLog++ of 2^p registers, as in
// DISTINCTCOUNTHLLPLUS(column, p, sp). Its count equals Pinot's in any merge order.
//
// sp must be 0. Any other value starts a sparse sketch, which has an estimator of
// its own and turns dense at a moment that depends on how the rows were batched.
func NewHLLPlus(p, sp int) (Counter, error) {
	if p < minPrecision || p > maxLog2m {
		return nil, fmt.Errorf("HLL++: p is %d, want %d to %d", p, minPrecision, maxLog2m)
	}
	if sp != 0 {
		return nil, fmt.Errorf("HLL++: sp is %d, but only dense sketches, with sp 0, can be merged exactly", sp)
	}
	return &hllPlus{registers{log2m: p}}, nil
}

// decodeHLLPlus returns registers that point into b.
func decodeHLLPlus(b []byte) (registers, error) {
	if len(b) < 4 {
		return registers{}, errTruncated
	}
	if binary.BigEndian.Uint32(b) != hllPlusVersion {
		return registers{}, errors.New("unknown format")
	}
	b = b[4:]
	var p, sp, form, size uint64
	for _, field := range []*uint64{&p, &sp, &form, &size} {
		value, n := binary.Uvarint(b)
		if n <= 0 {
			return registers{}, errTruncated
		}
		*field = value
		b = b[n:]
	}
	if sp != 0 || form != 0 {
		return registers{}, errors.New("it is or was sparse")
	}
	return decodeRegisters(p, size, b)
}

func (h *hllPlus) Merge(serialized []byte) error {
	other, err := decodeHLLPlus(serialized)
	if err != nil {
		return fmt.Errorf("read HLL++: %w", err)
	}
	return h.merge(other)
}

func (h *hllPlus) Bytes() []byte {
	b := make([]byte, 0, 4+3+binary.MaxVarintLen32+h.size())
	b = binary.BigEndian.AppendUint32(b, hllPlusVersion)
	b = append(b, byte(h.log2m), 0, 0)
	b = binary.AppendUvarint(b, uint64(h.size()))
	return h.appendTo(b)
}

var hllPlusTerms = inversePowersOfTwo()

// Count counts linearly while that is the more accurate way, and then takes the
// measured bias off the raw estimate until it passes five times the registers.
func (h *hllPlus) Count() int64 {
	estimate, zeros := h.rawEstimate(hllPlusTerms)
	linear := h.linearCount(zeros)
	biased := estimate <= 5*float64(h.count())
	table, measured := biasTables()[h.log2m]
	switch {
	case measured && linear < table.Threshold, !measured && biased && zeros > 0:
		return round(linear)
	case measured && biased:
		return round(estimate - table.bias(estimate))
	}
	return round(estimate)
}
