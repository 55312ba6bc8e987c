package exec

import (
	"context"
	"errors"
	"hash/maphash"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"decant/internal/pinot"
	"decant/internal/plan"
)

// memoryPatience is how long a plan waits for memory before its query is forwarded.
const memoryPatience = 400 * time.Millisecond

// forecasts says how much memory a plan will need, from the last plan of its shape. A plan
// that cannot have that much is not started, so that a crowd of them does not make Pinot
// compute large replies only for Decant to drop them.
type forecasts struct {
	seed  maphash.Seed
	needs *lru.Cache[shape, forecast]
}

type forecast struct {
	need     pinot.ByteSize
	measured bool // or else it is the worst case
}

// shape is the same for plans that differ only in their filters.
type shape uint64

func newForecasts() forecasts {
	needs, _ := lru.New[shape, forecast](4096) // fails only on a bad size
	return forecasts{maphash.MakeSeed(), needs}
}

func (f forecasts) shapeOf(p *plan.Plan) shape {
	return shape(maphash.Comparable(f.seed, [...]string{string(p.Table), p.Root.Names.SQL, string(p.Mode())}))
}

// admit opens an account for a plan. The worst case is mostly far off, so the first plan
// of a shape reserves no more than a sixteenth of the budget. Until it has shown what it
// needs, others of that shape must reserve the worst case.
func (f forecasts) admit(ctx context.Context, from *budget, p *plan.Plan) (*account, error) {
	shape := f.shapeOf(p)
	known, seen := f.needs.Get(shape)
	if !seen {
		known = forecast{need: worstCase(p)}
		_, seen, _ = f.needs.PeekOrAdd(shape, known)
	}
	opened, err := from.open(ctx, memoryPatience, func() pinot.ByteSize {
		if !seen {
			return min(known.need, from.size/16)
		}
		if latest, ok := f.needs.Peek(shape); ok {
			known = latest
		}
		return min(known.need, from.size*3/4) // all of it might never be free at once
	})
	if err != nil && !seen {
		f.learn(p, 0, err)
	}
	return opened, err
}

// learn notes what a plan needed, given how it ended.
func (f forecasts) learn(p *plan.Plan, need pinot.ByteSize, outcome error) {
	shape := f.shapeOf(p)
	known, _ := f.needs.Peek(shape)
	switch {
	case outcome == nil:
		f.needs.Add(shape, forecast{need: need, measured: true})
	case errors.Is(outcome, errNoMemory) && need > 0:
		f.needs.Add(shape, forecast{need: 2 * need, measured: true}) // it was cut short
	case !known.measured:
		f.needs.Remove(shape) // or the worst case would stand for good
	}
}

// worstCase is what a plan needs if each row of its views is a group, and each of its
// reads gives all of those groups.
func worstCase(p *plan.Plan) pinot.ByteSize {
	var rows int64
	for _, view := range p.Views() {
		for _, part := range view.Parts {
			rows += part.Rows
		}
	}
	groups := min(rows, int64(p.MaxGroups))
	if len(p.Program().Query.Keys) == 0 {
		groups = 1
	}
	reads := pinot.ByteSize(len(p.Root.Input.Sources))
	return pinot.ByteSize(groups) * (p.Program().GroupSize() + reads*p.Program().ReplyRowSize())
}
