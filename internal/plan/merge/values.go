package merge

import (
	"cmp"
	"fmt"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// A set, or counts by value, are read with a row for each group and value. One group may have more
// values than Pinot returns at once, so a build divides such a leg by the values' hashes.

// hashRange is the values whose MD5 begins with a byte from start up to end. The zero hashRange cannot be divided.
type hashRange struct{ start, end int }

const (
	firstBytes = 256
	ways       = 4 // that a range is divided in
	// leastHashes stops the division at 64 legs. Those hold some six million values, which bounds a build's memory.
	leastHashes = firstBytes / 64
)

// readValues notes that a leg reads the values of a state.
func (p *Program) readValues(leg *Leg, state aggregate.State, values sql.Expr, most int) {
	leg.Select.Limit = new(max(*leg.Select.Limit, most+1))
	if !p.Mode.Defining {
		return
	}
	leg.values = values
	leg.undivided = leg.Select.Where
	if !state.MultiValue { // a row with several values has no one hash
		leg.hashes = hashRange{0, firstBytes}
	}
}

// Overflowed reports whether a leg of a build has met more values than one reply holds.
func (l *Leg) Overflowed(reply *pinot.Result, lost bool) bool {
	return l.values != nil && (lost || reply != nil && reply.Len() >= *l.Select.Limit)
}

// Divide gives legs that together read the same values, or none if it cannot.
func (l *Leg) Divide() []*Leg {
	width := (l.hashes.end - l.hashes.start) / ways
	if width < leastHashes {
		return nil
	}
	hash := sql.Fn("md5", sql.Fn("toUtf8", &sql.Cast{Value: l.values, Type: "STRING"}))
	var legs []*Leg
	for start := l.hashes.start; start < l.hashes.end; start += width {
		// The last byte of the range is followed by any digit, and those all come before g.
		inRange := sql.Apply(sql.Between, hash, sql.Str(fmt.Sprintf("%02x", start)), sql.Str(fmt.Sprintf("%02xg", start+width-1)))
		query := *l.Select
		query.Where = sql.Apply(sql.And, l.undivided, inRange)
		leg := *l
		leg.Select = &query
		leg.hashes = hashRange{start, start + width}
		legs = append(legs, &leg)
	}
	return legs
}

// IsShare reports whether the leg came from Divide.
func (l *Leg) IsShare() bool { return l.Select.Where != l.undivided }

// Abandon gives up the states of a leg that has too many values even when it is divided. It does so
// only for a lone group, since a build can otherwise read fewer groups at a time.
func (g *Groups) Abandon(leg *Leg) bool {
	if len(g.All) != 1 {
		return false
	}
	for _, read := range leg.reads {
		aggregate.Abandon(g.All[0].States[read.state])
	}
	return true
}

// Collect adds to a state a value that some rows have, and charges for what the state gains.
func (g *Groups) Collect(into aggregate.Accumulator, v pinot.Value, t pinot.DataType, rows int64) error {
	collector := into.(aggregate.Collector)
	before := collector.Footprint()
	collector.Collect(v, t, rows)
	return g.Charge(pinot.ByteSize(collector.Footprint() - before))
}

// MergeStored is for a reader that merges the bytes of a stored state into a group by itself. Some states
// grow with what is merged into them, which it charges for.
func (g *Groups) MergeStored(state int, into aggregate.Accumulator, stored []byte) error {
	collector, collects := into.(aggregate.Collector)
	if !collects {
		most := pinot.ByteSize(len(g.All) * g.program.States[state].MostBytes())
		growth := min(pinot.ByteSize(2*len(stored)), most-g.grown[state])
		g.grown[state] += growth
		return cmp.Or(g.Charge(growth), into.(aggregate.Binary).Merge(stored))
	}
	before := collector.Footprint()
	err := into.(aggregate.Binary).Merge(stored)
	return cmp.Or(err, g.Charge(pinot.ByteSize(collector.Footprint()-before)))
}
