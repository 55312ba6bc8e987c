// Package aggregate describes Pinot's aggregation functions in two tables. The
// table of kinds says how each mergeable state is read from rows, stored, rolled
// up and merged. The table of functions says which states a function needs, how it
// finishes from them, and what it gives for no rows.
package aggregate

import (
	"encoding/base64"
	"encoding/hex"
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
	DecimalSum Kind = "decimal_sum"
	Moments    Kind = "moments"
	All        Kind = "all"
	Any        Kind = "any"
	Values     Kind = "values" // the distinct values themselves, which are never stored
	HLL        Kind = "hll"
	HLLPlus    Kind = "hll_plus"
	Theta      Kind = "theta"
	TDigest    Kind = "tdigest"
	KLL        Kind = "kll"
)

// State is what is kept about a group's rows so that it can be merged.
type State struct {
	Kind   Kind
	Arg    sql.Expr // nil for Rows
	Filter sql.Expr // nil unless only some rows count
	Size   int      // of a sketch
}

// Key is equal for states that hold the same thing.
func (s State) Key() string {
	return string(s.Kind) + "/" + strconv.Itoa(s.Size) + "(" + sql.Canonical(s.Arg) + ") " + sql.Canonical(s.Filter)
}

// Cell is one of the columns in which a state is stored.
type Cell struct {
	Type pinot.DataType
	// Neutral is what the column reads as for a group with no value. Rolling it up
	// changes nothing.
	Neutral string
}

// An Accumulator merges one state of one group.
type Accumulator interface {
	// Add merges the cells that Pinot gave for the state's Rollup expressions.
	Add(cells []pinot.Value) error
	// Cells gives the state as it is stored.
	Cells() []pinot.Value
}

// kind is one entry of the table of kinds.
type kind struct {
	cells []Cell
	// read computes the state from rows, and adapt, if set, turns that into the
	// form that rollup gives from stored states.
	read, rollup func(operands []sql.Expr, size int) []sql.Expr
	adapt        func(cells []pinot.Value) ([]pinot.Value, error)
	accumulator  func(size int) (Accumulator, error)
	facts        Facts
	// bytes guesses the size of a stored state, where that is more than a number. The other
	// two bound its size in memory; see State.LeastBytes and State.MostBytes.
	bytes, leastBytes, mostBytes func(size int) int
}

var kinds = map[Kind]kind{
	Rows:  counter,
	Count: counter,
	Sum: {
		cells: []Cell{{pinot.Double, "0"}}, read: each("SUM"), rollup: each("SUM"), accumulator: zero[sum],
		facts: Facts{IgnoresType: true, AddsUp: true, Agreement: Rounded},
	},
	DecimalSum: {
		cells: []Cell{{pinot.String, "0"}}, read: each("SUMPRECISION"), rollup: each("SUMPRECISION"), accumulator: zero[decimalSum],
	},
	Moments: {
		cells: []Cell{{pinot.Long, "0"}, {pinot.String, "0"}, {pinot.String, "0"}},
		read: func(arg []sql.Expr, _ int) []sql.Expr {
			return []sql.Expr{sql.Fn("COUNT", arg[0]), sql.Fn("SUM", arg[0]), sql.Fn("VAR_POP", arg[0])}
		},
		rollup: func(cells []sql.Expr, _ int) []sql.Expr {
			return []sql.Expr{sql.Fn("SUM", cells[0]), sql.Fn("SUMPRECISION", cells[1]), sql.Fn("SUMPRECISION", cells[2])}
		},
		adapt: powerSums, accumulator: zero[moments], bytes: func(int) int { return 120 },
		facts: Facts{IgnoresType: true, AddsUp: true, FailsOnEmptyGroup: true, Agreement: Unbounded},
	},
	Min: extreme("MIN", Cell{pinot.Double, "Infinity"}, -1, Facts{IgnoresRepeats: true, IgnoresType: true, InDictionary: true}),
	Max: extreme("MAX", Cell{pinot.Double, "-Infinity"}, +1, Facts{IgnoresRepeats: true, IgnoresType: true, InDictionary: true}),
	All: extreme("BOOL_AND", Cell{pinot.Boolean, "true"}, -1, Facts{IgnoresRepeats: true}),
	Any: extreme("BOOL_OR", Cell{pinot.Boolean, "false"}, +1, Facts{IgnoresRepeats: true}),
	Values: {
		read: func(arg []sql.Expr, _ int) []sql.Expr { return arg }, accumulator: zero[valueSet],
		facts: Facts{IgnoresRepeats: true, InDictionary: true},
	},
	HLL:     hyperLogLog("DISTINCTCOUNTRAWHLL", sketches.NewHLL, 8),
	HLLPlus: hyperLogLog("DISTINCTCOUNTRAWHLLPLUS", func(p int) (sketches.Counter, error) { return sketches.NewHLLPlus(p, 0) }, 14),
	Theta: {
		cells: sketchCells, read: rawTheta, rollup: rawTheta, accumulator: sketchOf(sketches.NewTheta, base64.StdEncoding.DecodeString),
		bytes:     func(entries int) int { return entries / 4 },
		mostBytes: func(entries int) int { return 32 * entries }, // twice as many hashes, in a slice with room to grow
		facts:     Facts{IgnoresRepeats: true, StarTreeSize: 4096},
	},
	TDigest: {
		cells: sketchCells, read: rawTDigest, rollup: rawTDigest, accumulator: sketchOf(sketches.NewTDigest, hex.DecodeString),
		bytes: func(compression int) int { return 8 * compression },
		facts: Facts{IgnoresType: true, Agreement: Unbounded},
	},
	KLL: {
		cells: sketchCells, read: rawKLL, rollup: rawKLL, accumulator: sketchOf(sketches.NewKLL, base64.StdEncoding.DecodeString),
		bytes: func(k int) int { return 8 * k },
		facts: Facts{IgnoresType: true, FailsOnNoRows: true, Agreement: Unbounded},
	},
}

var counter = kind{
	cells: []Cell{{pinot.Long, "0"}}, read: each("COUNT"), rollup: each("SUM"), accumulator: zero[count],
	facts: Facts{IgnoresType: true},
}

// A sketch is read and rolled up by one call, since Pinot's RAW functions merge an input of type BYTES.
var sketchCells = []Cell{{Type: pinot.Bytes}}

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

func sketchOf[S sketches.Sketch](empty func(size int) (S, error), decode func(string) ([]byte, error)) func(int) (Accumulator, error) {
	return func(size int) (Accumulator, error) {
		s, err := empty(size)
		return &sketch{Sketch: s, decode: decode}, err
	}
}

// hyperLogLog is a kind whose sketches can be merged only with those of their size.
func hyperLogLog(function string, empty func(log2m int) (sketches.Counter, error), starTreeSize int) kind {
	raw := func(operands []sql.Expr, log2m int) []sql.Expr {
		return []sql.Expr{sql.Fn(function, operands[0], sql.Int(int64(log2m)))}
	}
	return kind{
		cells: sketchCells, read: raw, rollup: raw,
		accumulator: func(log2m int) (Accumulator, error) {
			s, err := empty(log2m)
			return &sketch{Sketch: s, decode: hex.DecodeString, sized: empty}, err
		},
		bytes:      func(log2m int) int { return 1 << log2m },
		leastBytes: func(log2m int) int { return 2 << log2m / 3 }, // six registers take four bytes
		facts:      Facts{IgnoresRepeats: true, OneSize: true, StarTreeSize: starTreeSize},
	}
}

// extreme is a kind that keeps the least value if sign is negative, else the greatest.
func extreme(function string, cell Cell, sign int, facts Facts) kind {
	return kind{
		cells: []Cell{cell}, read: each(function), rollup: each(function), facts: facts,
		accumulator: func(int) (Accumulator, error) { return &extremum{sign: sign}, nil },
	}
}

const (
	thetaParameter     = "nominalEntries="
	defaultCompression = 100
)

func each(function string) func([]sql.Expr, int) []sql.Expr {
	return func(operands []sql.Expr, _ int) []sql.Expr { return []sql.Expr{sql.Fn(function, operands[0])} }
}

func zero[T any, A interface {
	*T
	Accumulator
}](int) (Accumulator, error) {
	return A(new(T)), nil
}

// Known reports whether this release of Decant has the kind.
func (k Kind) Known() bool { return kinds[k].accumulator != nil }

// Cells lists the columns that store the state. A state with none cannot be stored.
func (k Kind) Cells() []Cell { return kinds[k].cells }

// Read computes the state of arg from plain rows. It leaves the Filter to the caller.
func (s State) Read(arg sql.Expr) []sql.Expr {
	if s.Kind == Rows {
		arg = &sql.Star{}
	}
	return kinds[s.Kind].read([]sql.Expr{arg}, s.Size)
}

// Adapt turns the cells that Read gave into the form that an Accumulator adds.
func (s State) Adapt(cells []pinot.Value) ([]pinot.Value, error) {
	adapt := kinds[s.Kind].adapt
	if adapt != nil {
		return adapt(cells)
	}
	return cells, nil
}

// Rollup merges the states that are stored in columns.
func (s State) Rollup(columns []sql.Expr) []sql.Expr { return kinds[s.Kind].rollup(columns, s.Size) }

// New makes an empty Accumulator.
func (s State) New() (Accumulator, error) { return kinds[s.Kind].accumulator(s.Size) }
