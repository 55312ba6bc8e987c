package aggregate

import (
	"fmt"
	"math"
	"math/bits"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// The functions in this file subtract large numbers to get small ones, as Pinot's do. Where rounding
// could then show in the first nine digits, only Pinot can tell what it would give.

// mostCancellation is how many times larger than a result its terms may be.
const mostCancellation = 1e4

func errRounding(m *Measure) error {
	return fmt.Errorf("%v is so near zero for its inputs that it depends on the order of addition", m.Call)
}

func covarianceStates(_ *Measure, args []sql.Expr, filter sql.Expr) ([]State, error) {
	if len(args) != 2 {
		return nil, errArguments
	}
	var states []State
	for _, arg := range []sql.Expr{args[0], args[1], sql.Apply(sql.Mul, args...)} {
		states = append(states, State{Kind: Sum, Arg: arg, Filter: filter})
	}
	return append(states, State{Kind: Rows, Filter: filter}), nil
}

// covariance is that of a sample if it loses one degree of freedom.
func covariance(lost int64) function {
	finish := func(m *Measure, states []Accumulator) (pinot.Value, error) {
		n := Counted(states[3])
		if n == 0 {
			return pinot.Value{}, errNoValue(m)
		}
		if n == lost {
			return minusInfinity, nil
		}
		x := states[0].Cells()[0].Float()
		y := states[1].Cells()[0].Float()
		products := states[2].Cells()[0].Float()
		meanProduct := products / float64(n-lost)
		result := meanProduct - x*y/float64(n*(n-lost))
		exactSums := n == 1 || unrounded(x) && unrounded(y) && unrounded(products)
		if !exactSums && math.Abs(meanProduct) > mostCancellation*math.Abs(result) {
			return pinot.Value{}, errRounding(m)
		}
		return pinot.Real(result), nil
	}
	return function{
		needs: []Kind{Sum, Rows}, states: covarianceStates, finish: finish, result: pinot.Double, agreement: Unbounded,
		takesNullsForValues: true, mayRefuseRows: true, failsOnEmptyGroup: true,
	}
}

// unrounded reports whether a sum has so many bits to spare that no addition is likely to have been rounded.
func unrounded(sum float64) bool { return bits.TrailingZeros64(math.Float64bits(sum)) >= 10 }

// shape is a function of a sample's size and of the sum of one power of its standard scores.
// It needs at least as many rows as that power.
func shape(power float64, of func(n, scores float64) float64) function {
	finish := func(m *Measure, states []Accumulator) (pinot.Value, error) {
		all, rows := frequenciesOf(states[0])
		n := float64(rows)
		if rows == 0 {
			return pinot.Value{}, errNoValue(m)
		}
		if n < power {
			return notANumber, nil
		}
		mean := centralSum(all, 0, 1) / n
		deviation := math.Sqrt(centralSum(all, mean, 2) / (n - 1))
		if len(all) == 1 && unrounded(all[0].value) {
			return pinot.Real(0), nil
		}
		result := of(n, centralSum(all, mean, power)/math.Pow(deviation, power))
		const leastDeviation = 1e-9 // below which Pinot gives zero
		sound := deviation > leastDeviation && 1+math.Abs(mean)/deviation < mostCancellation*math.Abs(result)
		if !sound {
			return pinot.Value{}, errRounding(m)
		}
		return pinot.Real(result), nil
	}
	return function{
		needs: []Kind{Counts}, finish: finish, result: pinot.Double, agreement: Unbounded,
		takesNullsForValues: true, mayRefuseRows: true, failsOnEmptyGroup: true,
	}
}

func centralSum(all []frequency, centre, power float64) (sum float64) {
	for _, f := range all {
		sum += float64(f.rows) * math.Pow(f.value-centre, power)
	}
	return sum
}

func skewness(n, cubes float64) float64 { return n * cubes / ((n - 1) * (n - 2)) }

// excessKurtosis is zero for a normal distribution.
func excessKurtosis(n, fourths float64) float64 {
	return (n*(n+1)*fourths/(n-1) - 3*(n-1)*(n-1)) / ((n - 2) * (n - 3))
}
