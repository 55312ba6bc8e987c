package advisor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"decant/catalog"
	"decant/internal/advisor/traffic"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Draft is a view of one table, with no filter, for a program to weigh. Its figures are estimates.
type Draft struct {
	Table pinot.TableName
	// Create has a name that describes the view, and that may be taken. The same view always has the same text.
	Create *sql.CreateView
	// Bytes are of all replicas. Density is the view's rows for each of the table's.
	Bytes   int64
	Density float64
	// TableRows are all of the table's, and DailyRows those of a day.
	TableRows, DailyRows float64
	Serves               []Served
}

// Served is a shape that a Draft answers. If that is only a block of the shape, its Specimen is the block's.
type Served struct {
	Shape traffic.Shape
	// Rows are the table's in the time that one query asks for, and Share is the part of them that it would be spared.
	Rows, Share float64
}

var (
	errOverLimit  = errors.New("the smallest view that answers it would not halve the table, or would not fit into the budget")
	errNotStudied = errors.New("its table could not be studied")
)

// Draft designs views of at most some bytes each, for the shapes that none of the existing views would answer.
// For each shape that none serves, whyNot says why. It gives nil for the others.
func (a *Advisor) Draft(ctx context.Context, shapes []traffic.Shape, existing []*catalog.Entry, mostBytes int64) (drafts []Draft, whyNot func(traffic.Shape) error, err error) {
	err = a.inTurn(ctx, existing, func(w *weighing) {
		blocks, _ := w.takeApart(ctx, shapes)
		for _, s := range w.studyTables(ctx, blocks) {
			s.mostBytes = mostBytes
			choose(ctx, []*search{s})
			for _, picked := range s.picks(ctx) {
				drafts = append(drafts, s.profile.draftOf(picked))
			}
			for _, n := range s.needs {
				why := n.outcome()
				if errors.Is(why, errTooLarge) {
					why = errOverLimit
				}
				if why == nil || s.failure == nil {
					w.settle(n.shape, why)
				}
			}
		}
		whyNot = func(shape traffic.Shape) error {
			why, tried := w.whys[idOf(shape)]
			if !tried {
				return errNotStudied
			}
			return why
		}
	})
	return drafts, whyNot, err
}

func (p *profile) draftOf(picked pick) Draft {
	d := picked.design
	d.measures = slices.SortedFunc(slices.Values(d.measures), func(a, b *aggregate.Measure) int { return cmp.Compare(a.Call.String(), b.Call.String()) })
	draft := Draft{
		Table: p.name(), Create: p.statement(d, p.nameOf(d, func(pinot.TableName) bool { return false })),
		Bytes: p.storageOf(d, picked.density), Density: picked.density, TableRows: float64(p.rows), DailyRows: p.rowsIn(timerange.Day),
	}
	for _, n := range picked.served {
		if !slices.ContainsFunc(draft.Serves, func(s Served) bool { return idOf(s.Shape) == idOf(n.shape) }) {
			draft.Serves = append(draft.Serves, Served{Shape: n.shape, Rows: p.rowsIn(n.shape.Span()), Share: n.saving(picked.option) / n.rows})
		}
	}
	return draft
}
