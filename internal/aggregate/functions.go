package aggregate

import (
	"fmt"
	"math"
	"strings"

	"github.com/shopspring/decimal"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/sketches"
)

// function is one aggregation function.
type function struct {
	// needs lists the states of the call's argument that finish gets, in order.
	needs []Kind
	// states, if set, reads the arguments and gives the states, for a function whose states are not so simple.
	states func(m *Measure, args []sql.Expr, filter sql.Expr) ([]State, error)
	// finish gives NULL when the states have met no value.
	finish func(m *Measure, states []Accumulator) (pinot.Value, error)
	// result is the type, and empty the value for no rows, in the single-stage
	// engine with null handling off.
	result pinot.DataType
	empty  pinot.Value
	// nullWhenEmpty says that the multi-stage engine gives NULL instead.
	nullWhenEmpty bool
	parameters    parameterReader
	// isState says that the finished value is the one state, as stored.
	isState bool
	// raw marks a function that gives a sketch's bytes, which only a view may store.
	raw bool
	// regroupedBy names the function that, applied to this one's values for some groups,
	// gives this one's value for all their rows.
	regroupedBy string
	// multiValue says that the argument is a multi-value column.
	multiValue bool
	// takesNullsForValues says that Pinot's function knows nothing of null handling, though its states do.
	takesNullsForValues bool
	// hashes says that the value depends on the type in which Pinot holds the argument.
	hashes bool
	// mayRefuseRows says that Pinot finds some faults in a call only when it meets a row.
	mayRefuseRows bool
	// These three add to the Facts of the function's states.
	failsOnNoRows, failsOnEmptyGroup bool
	agreement                        Agreement
	// note is what the manual says besides the states.
	note string
}

// parameterReader reads the arguments after the first into the Measure.
type parameterReader func(m *Measure, mode Mode, args []string) error

var minusInfinity = pinot.Real(math.Inf(-1))

// functions is keyed by lower-case names without underscores.
var functions = withMultiValueForms(map[string]function{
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
	"sumint":       ofLongs(IntSum, 0),
	"sumlong":      ofLongs(LongSum, 0),
	"minlong":      ofLongs(LongMin, math.MaxInt64),
	"maxlong":      ofLongs(LongMax, math.MinInt64),
	"minstring":    ofOneCell(TextMin, pinot.String),
	"maxstring":    ofOneCell(TextMax, pinot.String),

	"varpop":     spread(0, func(variance float64) float64 { return variance }),
	"varsamp":    spread(1, func(variance float64) float64 { return variance }),
	"stddevpop":  spread(0, math.Sqrt),
	"stddevsamp": spread(1, math.Sqrt),
	"covarpop":   covariance(0),
	"covarsamp":  covariance(1),
	"skewness":   shape(3, skewness),
	"kurtosis":   shape(4, excessKurtosis),

	"firstwithtime":  withTime(First),
	"lastwithtime":   withTime(Last),
	"histogram":      {needs: []Kind{Bins}, states: histogramStates, finish: someValue, result: pinot.DoubleArray, mayRefuseRows: true, note: "The bins must be the view's."},
	"sumarraylong":   ofArrays(LongSums, pinot.LongArray),
	"sumarraydouble": ofArrays(DoubleSums, pinot.DoubleArray),

	"distinctcount":        {needs: []Kind{Values}, finish: distinctCount, result: pinot.Int, note: "Also as `COUNT(DISTINCT x)`."},
	"distinctcountoffheap": {needs: []Kind{Values}, finish: distinctCount, result: pinot.Int, mayRefuseRows: true, note: "With no parameters."},
	"distinctcountbitmap": {
		needs: []Kind{Values}, finish: hashedCount, result: pinot.Int, hashes: true, takesNullsForValues: true, mayRefuseRows: true,
		note: "Values with one 32-bit hash count once, as in Pinot.",
	},
	"distinctsum":               ofDistinctNumbers(distinctSum, 0),
	"distinctavg":               ofDistinctNumbers(distinctMean, math.NaN()),
	"distinctcountsmarthll":     smartDistinct,
	"distinctcountsmarthllplus": smartDistinct,
	"distinctcountsmartull":     smartDistinct,
	"funnelcount": {
		needs: []Kind{Values}, states: funnelStates, finish: funnel, result: pinot.LongArray,
		takesNullsForValues: true, mayRefuseRows: true, failsOnNoRows: true, failsOnEmptyGroup: true, note: "With the setting `bitmap`, `set` or none.",
	},

	"mode": {
		needs: []Kind{Counts}, finish: commonest, parameters: modeReducer, result: pinot.Double, empty: minusInfinity, nullWhenEmpty: true, mayRefuseRows: true,
	},
	"percentile": {
		needs: []Kind{Counts}, finish: exactPercentile, parameters: percentile(0), result: pinot.Double, empty: minusInfinity, nullWhenEmpty: true, mayRefuseRows: true,
	},
	"percentilesmarttdigest": {
		needs: []Kind{Counts}, finish: smartPercentile, parameters: percentile(0), result: pinot.Double, empty: minusInfinity, mayRefuseRows: true,
		note: "With no parameters, for up to 100,000 rows in a group.",
	},

	"distinctcounthll":         {needs: []Kind{HLL}, finish: estimate, parameters: hllSize, result: pinot.Long},
	"distinctcounthllplus":     {needs: []Kind{HLLPlus}, finish: estimate, parameters: hllPlusSize, result: pinot.Long},
	"distinctcountull":         {needs: []Kind{ULL}, finish: estimateOfSome, parameters: sizedUpTo(largestHLL), result: pinot.Long},
	"distinctcountthetasketch": {needs: []Kind{Theta}, states: thetaStates, finish: thetaEstimate, result: pinot.Long, note: "Also with set expressions."},
	"percentiletdigest":        {needs: []Kind{TDigest}, finish: quantile, parameters: percentile(defaultCompression), result: pinot.Double},
	"percentilekll":            {needs: []Kind{KLL}, finish: quantile, parameters: percentile(200), result: pinot.Double},

	"distinctcountcpcsketch":         foreign(CPC, sizedUpTo(largestCPC)),
	"distinctcounttuplesketch":       foreign(Tuple, nil),
	"sumvaluesintegersumtuplesketch": foreign(Tuple, nil),
	"avgvalueintegersumtuplesketch":  foreign(Tuple, nil),
	"percentileest":                  foreign(QDigest, percentile(0)),

	"distinctcountrawhll":                   rawSketch(HLL, hllSize),
	"distinctcountrawhllplus":               rawSketch(HLLPlus, hllPlusSize),
	"distinctcountrawull":                   rawSketch(ULL, sizedUpTo(largestHLL)),
	"distinctcountrawthetasketch":           rawSketch(Theta, thetaSize),
	"percentilerawtdigest":                  rawSketch(TDigest, percentile(defaultCompression)),
	"percentilerawkll":                      rawSketch(KLL, percentile(200)),
	"distinctcountrawcpcsketch":             rawSketch(CPC, sizedUpTo(largestCPC)),
	"distinctcountrawintegersumtuplesketch": rawSketch(Tuple, nil),
	"percentilerawest":                      rawSketch(QDigest, percentile(0)),
})

// withMultiValueForms adds the functions whose names end in MV. Each is its namesake over all the values of a column.
func withMultiValueForms(table map[string]function) map[string]function {
	for name := range strings.FieldsSeq(`count min max sum avg minmaxrange distinctcount distinctsum distinctavg distinctcountbitmap
		distinctcounthll distinctcountrawhll distinctcounthllplus distinctcountrawhllplus percentile percentileest percentilerawest
		percentiletdigest percentilerawtdigest percentilekll percentilerawkll`) {
		f := table[name]
		f.multiValue = true
		f.mayRefuseRows = true
		f.nullWhenEmpty = false
		f.regroupedBy = ""
		f.note = ""
		f.takesNullsForValues = true
		table[name+"mv"] = f
	}
	return table
}

func ofLongs(kind Kind, empty int64) function {
	return function{needs: []Kind{kind}, finish: stored, isState: true, result: pinot.Long, empty: pinot.Whole(empty), mayRefuseRows: true}
}

func ofOneCell(kind Kind, result pinot.DataType) function {
	return function{needs: []Kind{kind}, finish: someValue, result: result, mayRefuseRows: true}
}

func ofArrays(kind Kind, result pinot.DataType) function {
	f := ofOneCell(kind, result)
	f.multiValue = true
	return f
}

func withTime(kind Kind) function {
	return function{
		needs: []Kind{kind}, states: withTimeStates, finish: untiedValue, takesNullsForValues: true, mayRefuseRows: true,
		note: "Unless different values tie for the time.",
	}
}

func ofDistinctNumbers(finish func(*Measure, []Accumulator) (pinot.Value, error), empty float64) function {
	return function{
		needs: []Kind{Values}, finish: finish, result: pinot.Double, empty: pinot.Real(empty), nullWhenEmpty: true, mayRefuseRows: true, agreement: Unbounded,
	}
}

var smartDistinct = function{
	needs: []Kind{Values}, finish: smartCount, result: pinot.Int, takesNullsForValues: true, mayRefuseRows: true,
	note: "With no parameters, for up to 100,000 values in a group.",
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
	if !fitsLong && !m.function.multiValue && m.mode.Profile.Has(quirk.CutsSumOfAverage) {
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

func rawSketch(kind Kind, parameters parameterReader) function {
	return function{needs: []Kind{kind}, finish: stored, isState: true, raw: true, parameters: parameters, result: pinot.Bytes}
}

func counterOf(a Accumulator) sketches.Counter { return a.(*sketch).Sketch.(sketches.Counter) }

func estimate(_ *Measure, states []Accumulator) (pinot.Value, error) {
	return pinot.Whole(counterOf(states[0]).Count()), nil
}

// estimateOfSome is for a sketch that Pinot lacks where there is no row.
func estimateOfSome(m *Measure, states []Accumulator) (pinot.Value, error) {
	count := counterOf(states[0]).Count()
	if count == 0 && !m.mode.Defining {
		return pinot.Value{}, errNoValue(m)
	}
	return pinot.Whole(count), nil
}

func quantile(m *Measure, states []Accumulator) (pinot.Value, error) {
	value := states[0].(*sketch).Sketch.(sketches.Digest).Quantile(m.percentile / 100)
	empty := math.IsNaN(value)
	if empty && m.mode.Defining {
		return pinot.Value{}, nil
	}
	if empty && m.States[0].Kind.Facts().FailsOnNoRows {
		return pinot.Value{}, errNoValue(m)
	}
	return pinot.Real(value), nil
}
