package sketches

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// ull is an UltraLogLog (Otmar Ertl, 2024). It is serialized as the precision p, and then 2^p
// registers of a byte each. A register stands for a word with a bit for each rank that was met.
// It holds four times the position of the highest bit, plus the two bits below that.
type ull struct {
	precision int
	registers []byte
}

const (
	minULLPrecision = 3
	maxULLPrecision = 26
	// saturated is the least register that takes some 2^60 values to reach.
	saturated = 252
)

// NewULL returns an empty sketch, as in DISTINCTCOUNTULL(column, p).
func NewULL(p int) (Counter, error) {
	if p < minULLPrecision || p > maxULLPrecision {
		return nil, fmt.Errorf("UltraLogLog: p is %d, want %d to %d", p, minULLPrecision, maxULLPrecision)
	}
	return &ull{precision: p, registers: make([]byte, 1<<p)}, nil
}

// ULLOfRegisters serializes what DISTINCTCOUNTRAWULL returns, which lacks the precision
// that Pinot needs to read it back.
func ULLOfRegisters(registers []byte) []byte {
	return slices.Concat([]byte{byte(bits.Len(uint(len(registers))) - 1)}, registers)
}

func (u *ull) Merge(serialized []byte) error {
	if len(serialized) != 1+len(u.registers) || int(serialized[0]) != u.precision {
		return fmt.Errorf("read UltraLogLog: it is not of precision %d", u.precision)
	}
	registers := serialized[1:]
	if slices.ContainsFunc(registers, u.impossible) {
		return errors.New("read UltraLogLog: a register is out of range")
	}
	for i, register := range registers {
		if register == 0 || register == u.registers[i] {
			continue
		}
		ranks := ranksOf(register) | ranksOf(u.registers[i])
		highest := bits.Len64(ranks) - 1
		u.registers[i] = byte(highest<<2) | byte(ranks>>(highest-2))&3
	}
	return nil
}

// impossible reports whether a register has a bit below that of the least rank, or is saturated.
func (u *ull) impossible(register byte) bool {
	if register == 0 {
		return false
	}
	return register >= saturated || int(register>>2) < u.precision-1 || bits.TrailingZeros64(ranksOf(register)) < u.precision-1
}

func ranksOf(register byte) uint64 {
	if register == 0 {
		return 0
	}
	return uint64(4|register&3) << (register>>2 - 2)
}

func (u *ull) Bytes() []byte { return ULLOfRegisters(u.registers) }

// The constants of the paper's estimator with the least variance. A register's two low bits pick its eta.
const (
	ullTau      = 0.8194911375910897
	ullVariance = 0.6118931496978437
)

var ullEta = [4]float64{4.663135422063788, 2.1378502137958524, 2.781144650979996, 0.9824082545153715}

// Count sums a weight for each register, which falls with its highest rank.
func (u *ull) Count() int64 {
	var histogram [256]float64
	for _, register := range u.registers {
		histogram[register]++
	}
	m := float64(len(u.registers))
	if histogram[0] == m {
		return 0
	}
	rankOne := 4 * (u.precision - 1)
	sum := lowRegisterWeights(m, histogram[0], histogram[rankOne], histogram[rankOne+4], histogram[rankOne+6])
	for register := rankOne + 8; register < saturated; register++ {
		rank := float64((register-rankOne)>>2 + 1)
		sum += histogram[register] * ullEta[register&3] * math.Exp2(-ullTau*rank)
	}
	factor := math.Pow(m, 1+1/ullTau) / (1 + ullVariance*(1+ullTau)/(2*m))
	return round(factor * math.Pow(sum, -1/ullTau))
}

// lowRegisterWeights is for the registers whose two low bits would stand for ranks below one. It takes
// how many have no rank, rank 1, rank 2 alone, and both. Each gets the weight that it is expected to have
// if such ranks existed, given z, the likeliest chance that a register is empty.
func lowRegisterWeights(m, none, one, two, both float64) float64 {
	low := none + one + two + both
	if low == 0 {
		return 0
	}
	a := m + 3*low
	b := m - none - one
	c := 4*none + 2*one + 3*two + both
	z := math.Pow((math.Sqrt(b*b+4*a*c)-b)/(2*a), 4)

	sum := one * math.Exp2(-ullTau) * expectedEta(z)
	sum += two * math.Exp2(-2*ullTau) * (z*ullEta[0] + (1-z)*ullEta[1])
	sum += both * math.Exp2(-2*ullTau) * (z*ullEta[2] + (1-z)*ullEta[3])
	if none == 0 {
		return sum
	}
	empty := 0.0
	weight := 1.0
	for chance := z; chance > 0 && chance < 1; chance *= chance {
		empty += weight * (chance - chance*chance) * expectedEta(chance*chance)
		weight *= math.Exp2(ullTau)
	}
	return sum + none*empty/z
}

// expectedEta is for a register whose upper low bit is clear with the chance z, and the other with its square.
func expectedEta(z float64) float64 {
	square := z * z
	return z*(square*ullEta[0]+(1-square)*ullEta[1]) + (1-z)*(square*ullEta[2]+(1-square)*ullEta[3])
}
