package sketches

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
)

// A word holds six registers of five bits, the first in its lowest bits.
const (
	registerBits     = 5
	registerMax      = 1<<registerBits - 1
	registersPerWord = 6
	wordSize         = 4
	maxLog2m         = 30
)

// registers are the 2^log2m counters of either kind of HyperLogLog. They stay in
// their serialized form, big-endian words, so that a merge has nothing to unpack.
type registers struct {
	log2m int
	words []byte // nil until the first merge, so that an empty sketch is cheap
}

// decodeRegisters checks words against the sizes in their header, and points into them.
func decodeRegisters(log2m, size uint64, words []byte) (registers, error) {
	if log2m > maxLog2m {
		return registers{}, fmt.Errorf("2^%d registers are too many", log2m)
	}
	r := registers{log2m: int(log2m), words: words}
	if len(words) != r.size() || size != uint64(len(words)) {
		return registers{}, fmt.Errorf("%d registers take %d bytes, but %d are declared and %d follow",
			r.count(), r.size(), size, len(words))
	}
	return r, nil
}

func (r *registers) count() int { return 1 << r.log2m }

// size is the length of the words in bytes. The last word is never full, since six
// divides no power of two.
func (r *registers) size() int { return (r.count()/registersPerWord + 1) * wordSize }

// merge keeps the greater of each pair of registers, and no reference to other.
func (r *registers) merge(other registers) error {
	switch {
	case other.log2m != r.log2m:
		return fmt.Errorf("cannot merge an HLL of 2^%d registers into one of 2^%d", other.log2m, r.log2m)
	case r.words == nil:
		r.words = bytes.Clone(other.words)
	default:
		maxWords(r.words, other.words)
	}
	return nil
}

// maxWords raises the registers in own to those in words, two words at a time.
func maxWords(own, words []byte) {
	for ; len(own) >= 8 && len(words) >= 8; own, words = own[8:], words[8:] {
		binary.BigEndian.PutUint64(own, maxRegisters(binary.BigEndian.Uint64(own), binary.BigEndian.Uint64(words)))
	}
	if len(own) > 0 {
		last := maxRegisters(uint64(binary.BigEndian.Uint32(own)), uint64(binary.BigEndian.Uint32(words)))
		binary.BigEndian.PutUint32(own, uint32(last))
	}
}

// maxRegisters compares twelve pairs of registers, two words of each side, at once.
func maxRegisters(a, b uint64) uint64 {
	const (
		lowest = 0b00001_00001_00001_00001_00001_00001 * (1<<32 + 1)
		top    = lowest << (registerBits - 1)
		rest   = top - lowest
	)
	// Setting each top bit first stops a borrow from reaching the next register.
	restNotLess := (a | top) - (b & rest)
	notLess := (a&^b | ^(a^b)&restNotLess) & top
	keep := (notLess >> (registerBits - 1)) * registerMax
	return a&keep | b&^keep
}

func (r *registers) appendTo(b []byte) []byte {
	if r.words == nil {
		return append(b, make([]byte, r.size())...)
	}
	return append(b, r.words...)
}

// rawEstimate returns the estimate of Flajolet et al. before any correction, and
// the number of registers that are zero.
func (r *registers) rawEstimate(terms *registerTerms) (estimate float64, zeros int) {
	if r.words == nil {
		return r.alphaMM() / float64(r.count()), r.count()
	}
	sum := 0.0
	left := r.count()
	for words := r.words; left > 0; words = words[wordSize:] {
		word := binary.BigEndian.Uint32(words)
		for range min(left, registersPerWord) {
			value := word & registerMax
			sum += terms[value]
			if value == 0 {
				zeros++
			}
			word >>= registerBits
		}
		left -= registersPerWord
	}
	return r.alphaMM() * (1 / sum), zeros
}

// registerTerms gives what a register of each value adds to the harmonic sum.
type registerTerms [registerMax + 1]float64

func inversePowersOfTwo() *registerTerms {
	var terms registerTerms
	for value := range terms {
		terms[value] = math.Ldexp(1, -value)
	}
	return &terms
}

// alphaMM is the paper's constant alpha times the square of the register count.
func (r *registers) alphaMM() float64 {
	m := float64(r.count())
	switch r.log2m {
	case 4:
		return 0.673 * m * m
	case 5:
		return 0.697 * m * m
	case 6:
		return 0.709 * m * m
	}
	return 0.7213 / (1 + 1.079/m) * m * m
}

// linearCount estimates from the share of empty registers. With none it is +Inf.
func (r *registers) linearCount(zeros int) float64 {
	m := float64(r.count())
	return m * math.Log(m/float64(zeros))
}
