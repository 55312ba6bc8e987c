package aggregate

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/shopspring/decimal"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/sketches"
)

// function is one aggregation function.
type function struct {
	// needs lists the states of the call's argument that finish gets, in order.
	needs []Kind
	// finish gives NULL when the states have met no value.
	finish func(m *Measure, states []Accumulator) (pinot.Value, error)
	// result is the type, and empty the value for no rows, in the single-stage
	// engine with null handling off.
	result pinot.DataType
	empty  pinot.Value
	// nullWhenEmpty says that the multi-stage engine gives NULL instead.
	nullWhenEmpty bool
	// parameters reads the arguments after the first into the Measure.
	parameters func(m *Measure, mode Mode, args []string) error
	// isState says that the finished value is the one state, as stored.
	isState bool
	// raw marks a function that gives a sketch's bytes, which only a view may store.
	raw bool
	// regroupedBy names the function that, applied to this one's values for some groups,
	// gives this one's value for all their rows.
	regroupedBy string
}

var minusInfinity = pinot.Real(math.Inf(-1))

// functions is keyed by lower-case names without underscores.
var functions = map[string]function{
	"count": {needs: []Kind{Count}, finish: stored, isState: true, regroupedBy: "sum", result: pinot.Long},
	"sum":   {needs: []Kind{Sum}, finish: stored, isState: true, regroupedBy: "sum", result: pinot.Double, empty: pinot.Real(0), nullWhenEmpty: true},
	"min":   {needs: []Kind{Min}, finish: stored, isState: true, regroupedBy: "min", result: pinot.Double, empty: pinot.Real(math.Inf(1))},
	"max":   {needs: []Kind{Max}, finish: stored, isState: true, regroupedBy: "max", result: pinot.Double, empty: minusInfinity},
	"avg":   {needs: []Kind{Sum, Count}, finish: mean, result: pinot.Double, empty: minusInfinity, nullWhenEmpty: true},
	"minmaxrange": {
		needs: []Kind{Min, Max}, finish: combine(func(low, high float64) float64 { return high - low }),
		result: pinot.Double, empty: minusInfinity,
	},
	"booland":      {needs: []Kind{All}, finish: stored, isState: true, result: pinot.Boolean, empty: pinot.Bool(true)},
	"boolor":       {needs: []Kind{Any}, finish: stored, isState: true, result: pinot.Boolean, empty: pinot.Bool(false)},
	"sumprecision": {needs: []Kind{DecimalSum}, finish: roundedSum, parameters: precision, result: pinot.String, empty: pinot.Decimal("0")},
	"varpop":       spread(0, func(variance float64) float64 { return variance }),
	"varsamp":      spread(1, func(variance float64) float64 { return variance }),
	"stddevpop":    spread(0, math.Sqrt),
	"stddevsamp":   spread(1, math.Sqrt),
	"distinctcount": {needs: []Kind{Values}, result: pinot.Int, finish: func(_ *Measure, states []Accumulator) (pinot.Value, error) {
		return pinot.Whole(int64(len(states[0].(*valueSet).values))), nil
	}},

	"distinctcounthll":            {needs: []Kind{HLL}, finish: estimate, parameters: hllSize, result: pinot.Long},
	"distinctcounthllplus":        {needs: []Kind{HLLPlus}, finish: estimate, parameters: hllPlusSize, result: pinot.Long},
	"distinctcountthetasketch":    {needs: []Kind{Theta}, finish: thetaEstimate, parameters: thetaSize, result: pinot.Long},
	"percentiletdigest":           {needs: []Kind{TDigest}, finish: quantile, parameters: percentile(defaultCompression), result: pinot.Double},
	"percentilekll":               {needs: []Kind{KLL}, finish: quantile, parameters: percentile(200), result: pinot.Double},
	"distinctcountrawhll":         rawSketch(HLL, hllSize),
	"distinctcountrawhllplus":     rawSketch(HLLPlus, hllPlusSize),
	"distinctcountrawthetasketch": rawSketch(Theta, thetaSize),
	"percentilerawtdigest":        rawSketch(TDigest, percentile(defaultCompression)),
	"percentilerawkll":            rawSketch(KLL, percentile(200)),
}

func stored(_ *Measure, states []Accumulator) (pinot.Value, error) { return states[0].Cells()[0], nil }

func combine(f func(a, b float64) float64) func(*Measure, []Accumulator) (pinot.Value, error) {
	return func(_ *Measure, states []Accumulator) (pinot.Value, error) {
		a := states[0].Cells()[0]
		b := states[1].Cells()[0]
		_, err := number(a)
		if err != nil || a.IsNull() {
			return pinot.Value{}, err
		}
		return pinot.Real(f(a.Float(), b.Float())), nil
	}
}

func mean(m *Measure, states []Accumulator) (pinot.Value, error) {
	total := states[0].Cells()[0].Float()
	fitsLong := math.Abs(total) < math.MaxInt64 // which is false for NaN
	if !fitsLong && m.mode.Profile.Has(quirk.CutsSumOfAverage) {
		return pinot.Value{}, fmt.Errorf("the multi-stage engine may cut the sum in %v to a LONG", m.Call)
	}
	return combine(func(sum, n float64) float64 { return sum / n })(m, states)
}

// spread is a variance or a function of it; a sample's loses one degree of freedom.
func spread(lost int64, f func(variance float64) float64) function {
	return function{
		needs: []Kind{Moments}, result: pinot.Double, empty: minusInfinity,
		finish: func(_ *Measure, states []Accumulator) (pinot.Value, error) {
			m := states[0].(*moments)
			switch m.n.n {
			case 0:
				return pinot.Value{}, nil
			case lost:
				return minusInfinity, nil
			default:
				return pinot.Real(f(m.deviations() / float64(m.n.n-lost))), nil
			}
		},
	}
}

// roundedSum rounds half to even, first to the precision and then to the scale.
func roundedSum(m *Measure, states []Accumulator) (pinot.Value, error) {
	sum := states[0].(*decimalSum)
	scaledZero := !m.mode.Nulls && len(m.rounding) > 1 // Pinot gives a sum of no rows the scale too
	if !sum.seen && !scaledZero {
		return pinot.Value{}, nil
	}
	total := sum.total
	for len(m.rounding) > 0 && total.NumDigits() > m.rounding[0] { // twice, if rounding carries
		total = toScale(total, -total.Exponent()-int32(total.NumDigits()-m.rounding[0]))
	}
	if len(m.rounding) > 1 {
		total = toScale(total, int32(m.rounding[1]))
	}
	if !m.mode.Profile.Has(quirk.PrintsDecimalExponents) {
		return pinot.Decimal(plain(total)), nil
	}
	return pinot.Decimal(javaText(total)), nil
}

// javaText is how Java prints a decimal: with an exponent if it is very small, or
// was rounded to tens or more.
func javaText(d decimal.Decimal) string {
	magnitude := int(d.Exponent()) + d.NumDigits() - 1
	if d.Exponent() <= 0 && magnitude >= -6 {
		return plain(d)
	}
	return fmt.Sprintf("%sE%+d", plain(decimal.NewFromBigInt(d.Coefficient(), int32(1-d.NumDigits()))), magnitude)
}

func toScale(d decimal.Decimal, scale int32) decimal.Decimal {
	return decimal.NewFromBigInt(d.RoundBank(scale).Shift(scale).BigInt(), -scale)
}

func rawSketch(kind Kind, parameters func(*Measure, Mode, []string) error) function {
	return function{needs: []Kind{kind}, finish: stored, isState: true, raw: true, parameters: parameters, result: pinot.Bytes}
}

func estimate(_ *Measure, states []Accumulator) (pinot.Value, error) {
	return pinot.Whole(states[0].(*sketch).Sketch.(sketches.Counter).Count()), nil
}

// thetaEstimate is exact only where Pinot trims its sketch to the nominal size, as
// a merge does. Pinot leaves it untrimmed for a group that lies in one segment.
func thetaEstimate(m *Measure, states []Accumulator) (pinot.Value, error) {
	count, _ := estimate(m, states)
	segments, _ := estimate(m, states[1:])
	if count.Int() >= int64(m.size)*9/10 && segments.Int() < 2 && !m.mode.Defining {
		return pinot.Value{}, errors.New("a full theta sketch of one segment's rows depends on their order")
	}
	return count, nil
}

func quantile(m *Measure, states []Accumulator) (pinot.Value, error) {
	value := states[0].(*sketch).Sketch.(sketches.Digest).Quantile(m.percentile / 100)
	empty := math.IsNaN(value)
	if empty && m.mode.Defining {
		return pinot.Value{}, nil
	}
	if empty && m.States[0].Kind.Facts().FailsOnNoRows {
		return pinot.Value{}, fmt.Errorf("%s of no rows is an error or null, by engine", strings.ToUpper(m.Call.Name))
	}
	return pinot.Real(value), nil
}
