package exec

import (
	"context"
	"log/slog"
	"sync"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/plan/merge"
	"decant/internal/storage/memory"
)

// Merge runs a build's plan, and gives its groups unfinished. All queries go to the session's
// broker, one at a time. The groups are not charged to the budget of queries, since a build
// bounds its own slices and must not be crowded out.
func Merge(ctx context.Context, session *pinot.Session, log *slog.Logger, node *plan.Merge) (*merge.Groups, error) {
	states, err := node.Run(ctx, &buildRun{session: session, log: log})
	if err != nil {
		return nil, err
	}
	return states.Groups, nil
}

// buildRun is the plan.Runtime of a build. The build itself deals with what its nodes find wrong.
type buildRun struct {
	session *pinot.Session
	log     *slog.Logger
	turn    sync.Mutex
}

func (b *buildRun) Contain(step func() error) error {
	return panics.Contain(b.log, "building a view", step)
}

func (b *buildRun) AskStorage(ctx context.Context, query pinot.Query) (*pinot.Result, error) {
	b.turn.Lock()
	defer b.turn.Unlock()
	return b.session.Query(ctx, query)
}

func (b *buildRun) Probe(ctx context.Context, probe plan.Probe) (*pinot.Result, error) {
	return b.AskStorage(ctx, probe.Query)
}

func (b *buildRun) Ask(ctx context.Context, query pinot.Query) (*pinot.Result, error) {
	return b.AskStorage(ctx, query)
}

func (b *buildRun) OnOneBroker(ctx context.Context, _ pinot.TableName, _ int, read func(context.Context, plan.Broker) error) error {
	return read(ctx, plan.Broker{AsCaller: b.AskStorage, AsDecant: b.session.Broker()})
}

func (*buildRun) Reserve(context.Context) (pinot.Meter, error) { return nil, nil }
func (*buildRun) InMemory(*plan.ViewScan) *memory.Scan         { return nil }
func (*buildRun) PartMissing(catalog.ID)                       {}
func (*buildRun) ProofFailed(pinot.TableName)                  {}
func (*buildRun) Start(plan.Node) func(int)                    { return func(int) {} }

func (*buildRun) Recall(*plan.Recall) (*memory.Scan, bool) { return nil, false }
func (*buildRun) Unchanged(context.Context, *freshness.Inventory, freshness.Scope) bool {
	return false
}

// InTime sets no deadline, since a build has nothing to fall back on.
func (*buildRun) InTime(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithCancel(ctx)
}
