package plan

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/dustin/go-humanize/english"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// ViewScan reads states from some of a view's parts.
type ViewScan struct {
	leaf
	View  *catalog.View
	Parts []catalog.Part
	// Span holds the Parts' buckets. It lets servers skip other parts without opening them.
	Span timerange.Range

	// Source says how the Program's keys and states are had from the view's columns.
	Program *merge.Program
	Source  merge.Source
	// MaxGroups is the most groups that the scan may give.
	MaxGroups int
	Options   pinot.Options
	Zone      pinot.Zone
	// Padded asks for the state that merge.Leg.Pad explains.
	Padded bool
}

// Legs are the queries of the storage table. They are written only on demand, since memory needs none.
func (v *ViewScan) Legs() []*merge.Leg {
	source := v.Source
	source.Table = v.View.Storage.Table
	if v.View.Unstored[catalog.TimeColumn] == nil { // or else a marker row has no time
		source.Fence = v.View.StoredTimeFilter(timerange.Set{v.Span})
	}
	source.ReadParts(sql.Col(catalog.MarkerColumn), len(v.Parts), catalog.InStates(v.Parts...))
	legs := v.Program.Legs(source, v.MaxGroups)
	for i := 0; v.Padded && i < len(legs); i++ {
		legs[i].Pad()
	}
	for _, leg := range legs {
		leg.Select = v.View.Unstored.Restate(leg.Select)
	}
	return legs
}

// Describe gives the queries that are sent unless memory holds the parts.
func (v *ViewScan) Describe() []Step {
	name := string(v.View.Name)
	steps := []Step{{Kind: "scan view", Subject: name, Detail: english.Plural(len(v.Parts), "part", "")}}
	steps = append(steps, describeLegs(v.Legs())...)
	if len(v.Source.Nulls) > 0 {
		steps = append(steps, guard(name, "the rows read have no null that the view took for a value"))
	}
	return append(steps, guard(name, fmt.Sprintf("every part is read, and they give at most %d groups", v.MaxGroups)))
}

// AddTo prefers memory to the storage table.
func (v *ViewScan) AddTo(ctx context.Context, rt Runtime, states *States) error {
	end := rt.Start(v)
	if scan := rt.InMemory(v); scan != nil {
		rows, err := states.addMemory(ctx, scan, v.MaxGroups, &states.FromMemory)
		end(int(rows))
		return err
	}

	states.Cold.Store(true)
	var rows atomic.Int64
	var reads []func(context.Context) error
	for _, leg := range v.Legs() {
		reads = append(reads, func(ctx context.Context) error {
			reply, err := rt.AskStorage(ctx, states.query(leg, v.Options))
			if err != nil {
				return fmt.Errorf("read %s: %w", leg.Table, err)
			}
			rows.Add(reply.DocsScanned - int64(leg.Parts))
			return states.addReply(leg, reply, v.Zone)
		})
	}
	err := together(ctx, rt, reads...)
	if errors.Is(err, merge.ErrPartMissing) || pinot.HasCode(err, pinot.CodeNoTable) {
		rt.PartMissing(v.View.ID)
	}
	end(int(rows.Load()))
	return err
}
