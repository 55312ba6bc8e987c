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

type kind struct {
	cells []Cell
	// read computes the state from rows, and adapt, if set, turns that into the
	// form that rollup gives from stored states.
	read, rollup func(operands []sql.Expr, size int) []sql.Expr
	adapt        func(cells []pinot.Value) ([]pinot.Value, error)
	// ignoresRepeats says that a row met twice leaves the state as it is.
	ignoresRepeats bool
	accumulator    func(size int) (Accumulator, error)
	// bytes guesses the size of a stored state, where that is more than a number.
	bytes func(size int) int
	// oneSize is what NeedsOneSize reports.
	oneSize bool
}

var kinds = map[Kind]kind{
	Rows:       {cells: []Cell{{pinot.Long, "0"}}, read: each("COUNT"), rollup: each("SUM"), accumulator: zero[count]},
	Count:      {cells: []Cell{{pinot.Long, "0"}}, read: each("COUNT"), rollup: each("SUM"), accumulator: zero[count]},
	Sum:        {cells: []Cell{{pinot.Double, "0"}}, read: each("SUM"), rollup: each("SUM"), accumulator: zero[sum]},
	DecimalSum: {cells: []Cell{{pinot.String, "0"}}, read: each("SUMPRECISION"), rollup: each("SUMPRECISION"), accumulator: zero[decimalSum]},
	Moments: {
		cells: []Cell{{pinot.Long, "0"}, {pinot.String, "0"}, {pinot.String, "0"}},
		read: func(arg []sql.Expr, _ int) []sql.Expr {
			return []sql.Expr{sql.Fn("COUNT", arg[0]), sql.Fn("SUM", arg[0]), sql.Fn("VAR_POP", arg[0])}
		},
		rollup: func(cells []sql.Expr, _ int) []sql.Expr {
			return []sql.Expr{sql.Fn("SUM", cells[0]), sql.Fn("SUMPRECISION", cells[1]), sql.Fn("SUMPRECISION", cells[2])}
		},
		adapt: powerSums, accumulator: zero[moments], bytes: func(int) int { return 120 },
	},
	Min: extreme("MIN", Cell{pinot.Double, "Infinity"}, -1),
	Max: extreme("MAX", Cell{pinot.Double, "-Infinity"}, +1),
	All: extreme("BOOL_AND", Cell{pinot.Boolean, "true"}, -1),
	Any: extreme("BOOL_OR", Cell{pinot.Boolean, "false"}, +1),
	Values: {
		read:           func(arg []sql.Expr, _ int) []sql.Expr { return arg },
		ignoresRepeats: true, accumulator: zero[valueSet],
	},
	HLL:     registerKind(sketches.NewHLL, "DISTINCTCOUNTRAWHLL"),
	HLLPlus: registerKind(func(p int) (sketches.Counter, error) { return sketches.NewHLLPlus(p, 0) }, "DISTINCTCOUNTRAWHLLPLUS"),
	Theta: sketchKind(sketches.NewTheta, base64.StdEncoding.DecodeString, true, func(entries int) int { return entries / 4 },
		func(arg sql.Expr, entries int) sql.Expr {
			// A broker fails to print a sketch that one server sent, unless a union has copied it.
			return sql.Fn("DISTINCTCOUNTRAWTHETASKETCH", arg, sql.Str(thetaParameter+strconv.Itoa(entries)),
				sql.Str(pinot.NoRows.String()), sql.Str("SET_UNION($0, $1)"))
		}),
	TDigest: sketchKind(sketches.NewTDigest, hex.DecodeString, false, func(compression int) int { return 8 * compression },
		func(arg sql.Expr, compression int) sql.Expr {
			if compression == defaultCompression { // old releases take no other, nor the argument
				return sql.Fn("PERCENTILERAWTDIGEST", arg, sql.Int(50))
			}
			return sql.Fn("PERCENTILERAWTDIGEST", arg, sql.Int(50), sql.Int(int64(compression)))
		}),
	KLL: sketchKind(sketches.NewKLL, base64.StdEncoding.DecodeString, false, func(k int) int { return 8 * k },
		func(arg sql.Expr, k int) sql.Expr {
			return sql.Fn("PERCENTILERAWKLL", arg, sql.Int(50), sql.Int(int64(k)))
		}),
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

func extreme(function string, cell Cell, sign int) kind {
	return kind{
		cells: []Cell{cell}, read: each(function), rollup: each(function), ignoresRepeats: true,
		accumulator: func(int) (Accumulator, error) { return &extremum{sign: sign}, nil },
	}
}

// sketchKind relies on Pinot's RAW functions merging their input when it is BYTES.
func sketchKind[S sketches.Sketch](empty func(int) (S, error), decode func(string) ([]byte, error),
	ignoresRepeats bool, bytes func(int) int, raw func(sql.Expr, int) sql.Expr,
) kind {
	call := func(operands []sql.Expr, size int) []sql.Expr { return []sql.Expr{raw(operands[0], size)} }
	return kind{
		cells: []Cell{{Type: pinot.Bytes}}, read: call, rollup: call, ignoresRepeats: ignoresRepeats, bytes: bytes,
		accumulator: func(size int) (Accumulator, error) {
			s, err := empty(size)
			return &sketch{Sketch: s, decode: decode}, err
		},
	}
}

// registerKind is a kind of HyperLogLog, whose sketches can be merged only with those of their size.
func registerKind(empty func(log2m int) (sketches.Counter, error), function string) kind {
	raw := func(arg sql.Expr, log2m int) sql.Expr { return sql.Fn(function, arg, sql.Int(int64(log2m))) }
	k := sketchKind(empty, hex.DecodeString, true, func(log2m int) int { return 1 << log2m }, raw)
	k.oneSize = true
	k.accumulator = func(log2m int) (Accumulator, error) {
		s, err := empty(log2m)
		return &sketch{Sketch: s, decode: hex.DecodeString, sized: empty}, err
	}
	return k
}

// NeedsOneSize reports whether Pinot rolls stored states up only if they are all of one length.
func (k Kind) NeedsOneSize() bool { return kinds[k].oneSize }

// Known reports whether this release of Decant has the kind.
func (k Kind) Known() bool { return kinds[k].accumulator != nil }

// Cells lists the columns that store the state. A state with none cannot be stored.
func (k Kind) Cells() []Cell { return kinds[k].cells }

// IgnoresRepeats reports whether the state of a view's key can be read from the
// view's rows as if they were the base table's.
func (k Kind) IgnoresRepeats() bool { return kinds[k].ignoresRepeats }

// Read computes the state of arg from plain rows. It leaves the Filter to the caller.
func (s State) Read(arg sql.Expr) []sql.Expr {
	if s.Kind == Rows {
		arg = &sql.Star{}
	}
	return kinds[s.Kind].read([]sql.Expr{arg}, s.Size)
}

// Adapt turns the cells that Read gave into the form that an Accumulator adds.
func (s State) Adapt(cells []pinot.Value) ([]pinot.Value, error) {
	if adapt := kinds[s.Kind].adapt; adapt != nil {
		return adapt(cells)
	}
	return cells, nil
}

// Rollup merges the states that are stored in columns.
func (s State) Rollup(columns []sql.Expr) []sql.Expr { return kinds[s.Kind].rollup(columns, s.Size) }

// New makes an empty Accumulator.
func (s State) New() (Accumulator, error) { return kinds[s.Kind].accumulator(s.Size) }

// Bytes guesses the size of the state as text.
func (s State) Bytes() int {
	const number = 24
	if bytes := kinds[s.Kind].bytes; bytes != nil {
		return number + 2*bytes(s.Size)
	}
	return number
}
