package aggregate

import (
	"encoding/base64"
	"encoding/hex"
	"math"
	"strconv"

	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/sketches"
)

// Kind names a sort of state. The names are stored in the catalog.
type Kind string

// The kinds of state.
const (
	Rows       Kind = "rows"
	Count      Kind = "count" // of values that are not null
	Sum        Kind = "sum"
	Min        Kind = "min"
	Max        Kind = "max"
	IntSum     Kind = "int_sum"
	LongSum    Kind = "long_sum"
	LongMin    Kind = "long_min"
	LongMax    Kind = "long_max"
	TextMin    Kind = "text_min"
	TextMax    Kind = "text_max"
	DecimalSum Kind = "decimal_sum"
	Moments    Kind = "moments"
	All        Kind = "all"
	Any        Kind = "any"
	First      Kind = "first"
	Last       Kind = "last"
	Bins       Kind = "bins"
	LongSums   Kind = "long_sums" // by position in an array
	DoubleSums Kind = "double_sums"
	Values     Kind = "values" // the distinct values themselves
	Counts     Kind = "counts" // of each distinct number
	HLL        Kind = "hll"
	HLLPlus    Kind = "hll_plus"
	ULL        Kind = "ull"
	Theta      Kind = "theta"
	TDigest    Kind = "tdigest"
	KLL        Kind = "kll"
	CPC        Kind = "cpc"
	Tuple      Kind = "tuple"
	QDigest    Kind = "qdigest"
)

// Known reports whether this release of Decant has the kind.
func (k Kind) Known() bool { return kinds[k].accumulator != nil }

// Cells lists the columns that store the state.
func (k Kind) Cells() []Cell { return kinds[k].cells }

// kind is one entry of the table of kinds.
type kind struct {
	// noun is what the manual calls the state.
	noun  string
	cells []Cell
	// read computes the state from rows, and adapt, if set, turns that into the
	// form that rollup gives from stored states.
	read, rollup reading
	adapt        func(cells []pinot.Value) ([]pinot.Value, error)
	// hasMultiValueForm says that the function which read calls has MV after its name for a multi-value column.
	hasMultiValueForm bool
	accumulator       func(size int) (Accumulator, error)
	facts             Facts
	// bytes guesses the size of a stored state, where that is more than a number. The other
	// two bound its size in memory; see State.LeastBytes and State.MostBytes.
	bytes, leastBytes, mostBytes func(size int) int
}

// reading writes the expressions that give a state's cells.
type reading func(operands []sql.Expr, size int) []sql.Expr

var kinds = map[Kind]kind{
	Rows:  counter,
	Count: counter,
	Sum: {
		noun: "a sum", cells: []Cell{{Type: pinot.Double, Neutral: "0"}}, read: each("SUM"), rollup: each("SUM"), accumulator: zero[sum],
		hasMultiValueForm: true, facts: Facts{IgnoresType: true, AddsUp: true, Agreement: Rounded},
	},
	DecimalSum: {
		noun: "an exact sum", cells: []Cell{{Type: pinot.String, Neutral: "0"}},
		read: each("SUMPRECISION"), rollup: each("SUMPRECISION"), accumulator: zero[decimalSum],
	},
	Moments: {
		noun:  "a count, a sum and a sum of squares",
		cells: []Cell{{Type: pinot.Long, Neutral: "0"}, {Type: pinot.String, Neutral: "0"}, {Type: pinot.String, Neutral: "0"}},
		read: func(arg []sql.Expr, _ int) []sql.Expr {
			return []sql.Expr{sql.Fn("COUNT", arg[0]), sql.Fn("SUM", arg[0]), sql.Fn("VAR_POP", arg[0])}
		},
		rollup: func(cells []sql.Expr, _ int) []sql.Expr {
			return []sql.Expr{sql.Fn("SUM", cells[0]), sql.Fn("SUMPRECISION", cells[1]), sql.Fn("SUMPRECISION", cells[2])}
		},
		adapt: powerSums, accumulator: zero[moments], bytes: fixed(120),
		facts: Facts{IgnoresType: true, AddsUp: true, FailsOnEmptyGroup: true, Agreement: Unbounded},
	},
	Min: extreme("a minimum", "MIN", Cell{Type: pinot.Double, Neutral: "Infinity"}, -1, Facts{IgnoresRepeats: true, IgnoresType: true, InDictionary: true}),
	Max: extreme("a maximum", "MAX", Cell{Type: pinot.Double, Neutral: "-Infinity"}, +1, Facts{IgnoresRepeats: true, IgnoresType: true, InDictionary: true}),
	All: extreme("a boolean", "BOOL_AND", Cell{Type: pinot.Boolean, Neutral: "true"}, -1, Facts{IgnoresRepeats: true}),
	Any: extreme("a boolean", "BOOL_OR", Cell{Type: pinot.Boolean, Neutral: "false"}, +1, Facts{IgnoresRepeats: true}),

	IntSum:  folded("a sum", "SUMINT", "SUMLONG", 0, plus, Facts{}),
	LongSum: folded("a sum", "SUMLONG", "SUMLONG", 0, plus, Facts{}),
	LongMin: folded("a minimum", "MINLONG", "MINLONG", math.MaxInt64, least, Facts{IgnoresRepeats: true}),
	LongMax: folded("a maximum", "MAXLONG", "MAXLONG", math.MinInt64, greatest, Facts{IgnoresRepeats: true}),

	TextMin:    extremeText("a minimum", "MINSTRING", -1),
	TextMax:    extremeText("a maximum", "MAXSTRING", +1),
	First:      valueWithTime("FIRSTWITHTIME", "MIN", -1),
	Last:       valueWithTime("LASTWITHTIME", "MAX", +1),
	Bins:       vectorOf("the bins' counts", readHistogram, Exact),
	LongSums:   vectorOf("a sum for each position", each("SUMARRAYLONG"), Exact),
	DoubleSums: vectorOf("a sum for each position", each("SUMARRAYDOUBLE"), Unbounded),
	Values: {
		noun: "an exact set", cells: binaryCells, read: itself, accumulator: zero[valueSet], bytes: fixed(128),
		facts: Facts{ByValue: true, Opaque: true, IgnoresRepeats: true, InDictionary: true},
	},
	Counts: {
		noun: "counts by value", cells: binaryCells, read: itself, accumulator: zero[valueCounts], bytes: fixed(128),
		facts: Facts{ByValue: true, Opaque: true},
	},

	HLL: registers("an HLL sketch", "DISTINCTCOUNTRAWHLL", sketches.NewHLL, hex.DecodeString, Facts{StarTreeSize: 8}),
	HLLPlus: registers("an HLL++ sketch", "DISTINCTCOUNTRAWHLLPLUS",
		func(p int) (sketches.Counter, error) { return sketches.NewHLLPlus(p, 0) }, hex.DecodeString, Facts{StarTreeSize: 14}),
	ULL: ultraLogLog(),
	Theta: {
		noun: "a theta sketch", cells: binaryCells, read: rawTheta, rollup: rawTheta,
		accumulator: sketchOf(sketches.NewTheta, base64.StdEncoding.DecodeString),
		bytes:       func(entries int) int { return entries / 4 },
		mostBytes:   func(entries int) int { return 32 * entries }, // twice as many hashes, in a slice with room to grow
		facts:       Facts{IgnoresRepeats: true, StarTreeSize: 4096},
	},
	TDigest: {
		noun: "a t-digest", cells: binaryCells, read: rawTDigest, rollup: rawTDigest, accumulator: sketchOf(sketches.NewTDigest, hex.DecodeString),
		hasMultiValueForm: true, bytes: func(compression int) int { return 8 * compression },
		facts: Facts{IgnoresType: true, Agreement: Unbounded},
	},
	KLL: {
		noun: "a KLL sketch", cells: binaryCells, read: rawKLL, rollup: rawKLL, accumulator: sketchOf(sketches.NewKLL, base64.StdEncoding.DecodeString),
		hasMultiValueForm: true, bytes: func(k int) int { return 8 * k },
		facts: Facts{IgnoresType: true, FailsOnNoRows: true, Agreement: Unbounded},
	},

	CPC:     foreignKind("a CPC sketch", withSize("DISTINCTCOUNTRAWCPCSKETCH"), base64.StdEncoding.DecodeString, Facts{IgnoresRepeats: true}),
	Tuple:   foreignKind("a tuple sketch", each("DISTINCTCOUNTRAWINTEGERSUMTUPLESKETCH"), base64.StdEncoding.DecodeString, Facts{}),
	QDigest: foreignKind("a q-digest", rawQDigest, hex.DecodeString, Facts{IgnoresType: true, Agreement: Unbounded}),
}

var counter = kind{
	noun: "a count", cells: []Cell{{Type: pinot.Long, Neutral: "0"}}, read: each("COUNT"), rollup: each("SUM"), accumulator: zero[count],
	hasMultiValueForm: true, facts: Facts{IgnoresType: true},
}

// A sketch is read and rolled up by one call, since Pinot's RAW functions merge an input of type BYTES.
var binaryCells = []Cell{{Type: pinot.Bytes}}

func rawTheta(operands []sql.Expr, entries int) []sql.Expr {
	// A broker fails to print a sketch that one server sent, unless a union has copied it.
	return []sql.Expr{sql.Fn("DISTINCTCOUNTRAWTHETASKETCH", operands[0], sql.Str(thetaParameter+strconv.Itoa(entries)),
		sql.Str(pinot.NoRows.String()), sql.Str("SET_UNION($0, $1)"))}
}

func rawTDigest(operands []sql.Expr, compression int) []sql.Expr {
	call := sql.Fn("PERCENTILERAWTDIGEST", operands[0], sql.Int(50))
	if compression != defaultCompression { // old releases refuse the argument, even with the default value
		call.Args = append(call.Args, sql.Int(int64(compression)))
	}
	return []sql.Expr{call}
}

func rawKLL(operands []sql.Expr, k int) []sql.Expr {
	return []sql.Expr{sql.Fn("PERCENTILERAWKLL", operands[0], sql.Int(50), sql.Int(int64(k)))}
}

func rawQDigest(operands []sql.Expr, _ int) []sql.Expr {
	return []sql.Expr{sql.Fn("PERCENTILERAWEST", operands[0], sql.Int(50))}
}

// decoding reads a sketch as Pinot prints it.
type decoding func(text string) ([]byte, error)

func sketchOf[S sketches.Sketch](empty func(size int) (S, error), decode decoding) func(int) (Accumulator, error) {
	return func(size int) (Accumulator, error) {
		s, err := empty(size)
		return &sketch{Sketch: s, decode: decode}, err
	}
}

// registers is a kind whose sketches can be merged only with those of their size.
func registers(noun, function string, empty func(log2m int) (sketches.Counter, error), decode decoding, facts Facts) kind {
	facts.IgnoresRepeats = true
	facts.OneSize = true
	return kind{
		noun: noun, cells: binaryCells, read: withSize(function), rollup: withSize(function), hasMultiValueForm: true, facts: facts,
		accumulator: func(log2m int) (Accumulator, error) {
			s, err := empty(log2m)
			return &sketch{Sketch: s, decode: decode, sized: empty}, err
		},
		bytes:      func(log2m int) int { return 1 << log2m },
		leastBytes: func(log2m int) int { return 2 << log2m / 3 }, // six registers of an HLL take four bytes
	}
}

func ultraLogLog() kind {
	decode := func(text string) ([]byte, error) {
		raw, err := base64.StdEncoding.DecodeString(text)
		return sketches.ULLOfRegisters(raw), err
	}
	facts := Facts{StarTreeSize: 12, FailsOnNoRows: true, FailsOnEmptyGroup: true, NeedsRows: true}
	return registers("an UltraLogLog sketch", "DISTINCTCOUNTRAWULL", sketches.NewULL, decode, facts)
}

// extreme is a kind that keeps the least value if sign is negative, else the greatest.
func extreme(noun, function string, cell Cell, sign int, facts Facts) kind {
	return kind{
		noun: noun, cells: []Cell{cell}, read: each(function), rollup: each(function), hasMultiValueForm: true, facts: facts,
		accumulator: func(int) (Accumulator, error) { return &extremum{sign: sign}, nil },
	}
}

const (
	thetaParameter     = "nominalEntries="
	defaultCompression = 100
)

// each calls a function with all of the operands.
func each(function string) reading {
	return func(operands []sql.Expr, _ int) []sql.Expr { return []sql.Expr{sql.Fn(function, operands...)} }
}

func withSize(function string) reading {
	return func(operands []sql.Expr, size int) []sql.Expr {
		return []sql.Expr{sql.Fn(function, operands[0], sql.Int(int64(size)))}
	}
}

func itself(operands []sql.Expr, _ int) []sql.Expr { return operands }

func fixed(bytes int) func(int) int { return func(int) int { return bytes } }

func zero[T any, A interface {
	*T
	Accumulator
}](int) (Accumulator, error) {
	return A(new(T)), nil
}
