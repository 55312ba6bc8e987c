package advisor

import (
	"math"
	"slices"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// A view of few rows may still be large, if each row holds sketches or sets. So the advisor weighs bytes too.

// withValues is the design that has a group for each of d's groups and each value that a state collects.
func (d design) withValues(state aggregate.State) design {
	return d.union(design{grain: d.grain, keys: []sql.Expr{state.Arg}})
}

// states lists those of a design's measures, each once.
func (d design) states() (states []aggregate.State) {
	for _, m := range d.measures {
		for _, state := range m.States {
			if !slices.ContainsFunc(states, func(other aggregate.State) bool { return other.Key() == state.Key() }) {
				states = append(states, state)
			}
		}
	}
	return states
}

// bytesOf estimates the storage of a design with some density. For a set, it goes by
// what is known of the density of its values.
func (p *profile) bytesOf(d design, density float64) float64 {
	if density == 0 {
		return 0
	}
	const keyBytes, countBytes = 2, 4
	perRow := float64(keyBytes*len(p.keysOf(d)) + countBytes)
	for _, state := range d.states() {
		inputs := 1.0 // for each of the table's rows
		if state.Kind.Facts().ByValue {
			inputs, _ = p.leastDensity(d.withValues(state))
		}
		perRow += state.StoredBytes(max(inputs/density, 1), p.valueBytes(state.Arg))
	}
	return perRow * density * float64(p.rows)
}

// storageOf estimates what Pinot's servers store for a design: its rows, what a segment takes for each column
// whatever its rows, and all of that again for each replica. It errs high, since small buckets may share a segment.
func (p *profile) storageOf(d design, density float64) int64 {
	const perColumn, otherColumns = 1250, 3 // the count of rows, the time and the marker
	columns := len(p.keysOf(d)) + len(d.measures) + otherColumns
	buckets := max(1, math.Ceil(p.history.Length()/float64(p.bucketLength())))
	return int64(p.bytesOf(d, density)+buckets*float64(columns*perColumn)) * int64(p.table.Replicas())
}

// valueBytes guesses what one member of a set takes.
func (p *profile) valueBytes(e sql.Expr) float64 {
	field := p.fieldOf(e)
	switch {
	case field.Type == pinot.Int:
		return 2
	case field.Type.Numeric():
		return 6
	}
	return 16
}

// fieldOf gives no name for anything but a column.
func (p *profile) fieldOf(e sql.Expr) (field pinot.Field) {
	if column, ok := e.(*sql.Column); ok {
		field, _ = p.table.Schema.Field(column.Name.Text)
	}
	return field
}

func (p *profile) isArray(e sql.Expr) bool { return p.fieldOf(e).MultiValue() }

// arrayKey is the name of a design's multi-value key, if it has one.
func (p *profile) arrayKey(d design) string {
	i := slices.IndexFunc(d.keys, p.isArray)
	if i < 0 {
		return ""
	}
	return p.fieldOf(d.keys[i]).Name
}

// cost is the share of the table that a design's rows or bytes come to, whichever is more.
func (p *profile) cost(d design, density float64) float64 {
	if p.bytes == 0 {
		return density
	}
	return max(density, p.bytesOf(d, density)/float64(p.bytes))
}
