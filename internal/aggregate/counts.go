package aggregate

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"decant/internal/pinot"
	"decant/sketches"
)

// This file has the counts of each of a group's numbers, and the functions that finish from them.

type valueCounts struct {
	collection
	counts sketches.Counts
}

func (c *valueCounts) Collect(v pinot.Value, t pinot.DataType, rows int64) {
	switch {
	case v.IsNull():
	case isText(v):
		c.changed(fmt.Errorf("values of %s are not counted one by one", t))
	default:
		c.changed(c.counts.Label.Adopt(labelOf(t)))
		c.counts.Add(integerOf(v), rows)
	}
}

func (c *valueCounts) Merge(stored []byte) error {
	c.changed(c.counts.Merge(stored))
	return nil
}

func (c *valueCounts) mergeInto(other Accumulator) error {
	target := other.(*valueCounts)
	target.changed(c.flaw)
	return target.Merge(c.bytesOf(&c.counts))
}

func (c *valueCounts) Add(cells []pinot.Value) error { return addHex(c, cells) }
func (c *valueCounts) Footprint() int                { return c.counts.Footprint() }
func (c *valueCounts) tooLarge() bool                { return len(c.bytesOf(&c.counts)) > MaxStateBytes }
func (c *valueCounts) empty() bool                   { return len(c.counts.Of) == 0 }

func (c *valueCounts) Cells() []pinot.Value {
	if c.flaw != nil {
		return unreadable
	}
	return binaryCell(c.bytesOf(&c.counts))
}

// frequency is a number, and how many rows have it.
type frequency struct {
	value float64
	rows  int64
}

// frequenciesOf lists a group's numbers in Java's order, and counts its rows.
func frequenciesOf(a Accumulator) (all []frequency, rows int64) {
	counts := &a.(*valueCounts).counts
	all = make([]frequency, 0, len(counts.Of))
	for n, times := range counts.Of {
		all = append(all, frequency{doubleOf(n, counts.Label), times})
		rows += times
	}
	slices.SortFunc(all, func(a, b frequency) int { return pinot.Real(a.value).Compare(pinot.Real(b.value)) })
	return all, rows
}

func exactPercentile(m *Measure, states []Accumulator) (pinot.Value, error) {
	all, rows := frequenciesOf(states[0])
	rank := min(int64(float64(rows)*m.percentile/100), rows-1)
	for _, f := range all {
		rank -= f.rows
		if rank < 0 {
			return pinot.Real(f.value), nil
		}
	}
	return pinot.Value{}, nil
}

func smartPercentile(m *Measure, states []Accumulator) (pinot.Value, error) {
	if _, rows := frequenciesOf(states[0]); rows > smartThreshold {
		return pinot.Value{}, fmt.Errorf("%v is an estimate above %d rows", m.Call, smartThreshold)
	}
	return exactPercentile(m, states)
}

// modeReducer reads which of several commonest values MODE gives.
func modeReducer(m *Measure, _ Mode, args []string) error {
	m.reducer = "MIN"
	if len(args) > 0 {
		m.reducer = args[0]
	}
	if len(args) > 1 || !slices.Contains([]string{"MIN", "MAX", "AVG"}, m.reducer) {
		return errors.New("its second argument must be 'MIN', 'MAX' or 'AVG'")
	}
	return nil
}

func commonest(m *Measure, states []Accumulator) (pinot.Value, error) {
	all, _ := frequenciesOf(states[0])
	var modes []float64
	var most int64
	for _, f := range all {
		if f.rows > most {
			most = f.rows
			modes = modes[:0]
		}
		if f.rows == most {
			modes = append(modes, f.value)
		}
	}
	unordered := func(f float64) bool { return math.IsNaN(f) || f == 0 && math.Signbit(f) }
	switch {
	case len(modes) == 0:
		return pinot.Value{}, nil
	case len(modes) > 1 && slices.ContainsFunc(modes, unordered):
		return pinot.Value{}, errors.New("which of several modes is a NaN or -0.0 depends on the order of rows")
	case m.reducer == "MIN":
		return pinot.Real(modes[0]), nil
	case m.reducer == "MAX":
		return pinot.Real(modes[len(modes)-1]), nil
	}
	total := 0.0
	for _, mode := range modes {
		total += mode
	}
	return pinot.Real(total / float64(len(modes))), nil
}
