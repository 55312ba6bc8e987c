package aggregate

import (
	"errors"
	"fmt"
	"slices"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// Pieces is the Accumulator of a Foreign kind. It only collects the sketches that it is given. Whoever runs
// the plan hands them back to Pinot, and notes here what Pinot makes of them.
type Pieces struct {
	Sketches [][]byte
	decode   decoding
	values   map[*Measure]pinot.Value
}

func foreignKind(noun string, raw reading, decode decoding, facts Facts) kind {
	facts.Foreign = true
	facts.FailsOnNoRows = true
	facts.FailsOnEmptyGroup = true
	facts.NeedsRows = true
	return kind{
		noun: noun + ", which Pinot merges", cells: binaryCells, read: raw, rollup: raw, hasMultiValueForm: true, facts: facts, bytes: fixed(4096),
		accumulator: func(int) (Accumulator, error) { return &Pieces{decode: decode}, nil },
	}
}

// Add collects a sketch as Pinot prints it.
func (p *Pieces) Add(cells []pinot.Value) error {
	if cells[0].IsNull() {
		return nil
	}
	sketch, err := p.decode(cells[0].Text())
	p.Sketches = append(p.Sketches, sketch)
	return err
}

func (p *Pieces) mergeInto(other Accumulator) error {
	target, ok := other.(*Pieces)
	if !ok {
		return fmt.Errorf("sketches that Pinot is to merge cannot be added to a %T", other)
	}
	target.Sketches = append(target.Sketches, p.Sketches...)
	return nil
}

// SetMerged puts Pinot's merger of the sketches in their place.
func (p *Pieces) SetMerged(merged pinot.Value) error {
	p.Sketches = nil
	return p.Add([]pinot.Value{merged})
}

// SetValue notes what Pinot gives for a measure's OfPieces.
func (p *Pieces) SetValue(m *Measure, value pinot.Value) {
	if p.values == nil {
		p.values = map[*Measure]pinot.Value{}
	}
	p.values[m] = value
}

func (p *Pieces) tooLarge() bool { return len(p.Sketches) != 1 || len(p.Sketches[0]) > MaxStateBytes }
func (p *Pieces) empty() bool    { return len(p.Sketches) == 0 }

// Cells gives the one sketch.
func (p *Pieces) Cells() []pinot.Value {
	if len(p.Sketches) != 1 {
		return unreadable
	}
	return binaryCell(p.Sketches[0])
}

// OfPieces is the measure's call, for a column of its Pieces.
func (m *Measure) OfPieces(column sql.Expr) sql.Expr {
	return sql.Fn(m.name, slices.Concat([]sql.Expr{column}, m.parameters)...)
}

// foreign is a function that Pinot finishes.
func foreign(kind Kind, parameters parameterReader) function {
	return function{needs: []Kind{kind}, finish: givenByPinot, parameters: parameters, result: pinot.Long, mayRefuseRows: true}
}

func givenByPinot(m *Measure, states []Accumulator) (pinot.Value, error) {
	value := states[0].(*Pieces).values[m]
	switch {
	case value.IsNull():
		return value, fmt.Errorf("only Pinot can finish %v, and it has given no value", m.Call)
	case len(states) > 1 && !inSeveralSegments(states[1]):
		return value, errors.New("Pinot estimates this sketch in another way for the rows of one segment") //nolint:staticcheck // a name
	}
	return value, nil
}
