package plan

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/sql"
	"decant/internal/storage/memory"
)

// Merge combines the states of its sources by group. Each row of the base table must be in
// exactly one source, so a Merge of a ViewScan and a TableScan is a view plus what it lacks.
type Merge struct {
	Program *merge.Program
	Sources []Source
}

// Source is a node that gives states.
type Source interface {
	Node
	// AddTo merges the source's states into those of the others, which run at the same time.
	AddTo(ctx context.Context, rt Runtime, states *States) error
}

// States is the groups that the sources of a Merge have given so far.
type States struct {
	Groups *merge.Groups
	Stats  pinot.Stats
	// FromMemory says that a view was read with no trip to the broker.
	FromMemory bool
	// Recalled says that memory also gave what the views lack of sealed segments.
	Recalled bool
	// Cold says that Pinot was asked for something that memory might have held.
	Cold atomic.Bool

	// dropped counts the base rows of the groups that a Top has left out.
	dropped int64
	mu      sync.Mutex
}

// Describe names the keys.
func (m *Merge) Describe() []Step {
	keys := "one group"
	if len(m.Program.Query.Keys) > 0 {
		keys = "by " + list(m.Program.Query.Keys)
	}
	if slices.ContainsFunc(m.Program.States, func(state aggregate.State) bool { return state.Kind.Facts().Foreign }) {
		keys += "; the multi-stage engine merges the sketches that Decant cannot"
	}
	return []Step{{Kind: "merge", Detail: keys}}
}

// Inputs are the sources.
func (m *Merge) Inputs() []Node { return nodes(m.Sources) }

// Run reads the sources side by side.
func (m *Merge) Run(ctx context.Context, rt Runtime) (*States, error) {
	meter, err := rt.Reserve(ctx)
	if err != nil {
		return nil, err
	}
	end := rt.Start(m)
	states := &States{Groups: m.Program.NewGroups()}
	states.Groups.Meter = meter

	// Views come first among the sources. They start last, so that the broker is already at
	// work on the base table while memory is scanned.
	var reads []func(context.Context) error
	for _, source := range slices.Backward(m.Sources) {
		reads = append(reads, func(ctx context.Context) error { return source.AddTo(ctx, rt, states) })
	}
	if err := together(ctx, rt, reads...); err != nil {
		return nil, err
	}
	if err := m.handBackPieces(ctx, rt, states); err != nil {
		return nil, err
	}
	end(len(states.Groups.All))
	return states, nil
}

// query asks for a leg's states, and charges the reply to the groups' memory.
func (s *States) query(leg *merge.Leg, options pinot.Options) pinot.Query {
	return pinot.Query{Table: leg.Table, SQL: leg.Select.String(), Options: options, Meter: s.Groups.Meter}
}

// addReply merges the reply to a leg.
func (s *States) addReply(leg *merge.Leg, reply *pinot.Result, zone pinot.Zone) error {
	if reply.RowFilters {
		return reason.AccessDenied.Errorf("a row filter applies to %s", leg.Table)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Stats.Add(reply.Stats)
	s.Stats.DocsScanned -= int64(leg.Parts) // each has a marker row
	return s.Groups.Add(leg, reply, zone)
}

func (s *States) abandon(leg *merge.Leg) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Groups.Abandon(leg)
}

// addMemory merges the rows of a scan of memory, and gives their number.
// It sets *used, which is FromMemory or Recalled, under the lock.
func (s *States) addMemory(ctx context.Context, scan *memory.Scan, maxGroups int, used *bool) (rows int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows, err = scan.Into(ctx, s.Groups, maxGroups)
	s.Stats.DocsScanned += rows
	*used = true
	return rows, err
}

func list(exprs []sql.Expr) string {
	texts := make([]string, len(exprs))
	for i, e := range exprs {
		texts[i] = e.String()
	}
	return strings.Join(texts, ", ")
}

func describeLegs(legs []*merge.Leg) []Step {
	steps := make([]Step, len(legs))
	for i, leg := range legs {
		steps[i] = Step{Kind: "query", Subject: string(leg.Table), Detail: leg.Select.String()}
	}
	return steps
}
