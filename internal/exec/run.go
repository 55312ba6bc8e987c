package exec

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/reason"
	"decant/internal/storage/memory"
)

// run is the plan.Runtime of one run of a query's plan.
type run struct {
	Request
	executor *Executor
	// halfTime ends all steps but the scan of the base table, which alone may take as long as the
	// original query. So a plan that is stuck leaves time to fall back in.
	halfTime time.Time
	account  *account // nil until Reserve

	measuring sync.Mutex
}

func (r *run) InTime(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithDeadline(ctx, r.halfTime)
}

func (r *run) checkAccess(ctx context.Context) error {
	ctx, cancel := r.InTime(ctx)
	defer cancel()
	return r.executor.Access.Check(ctx, r.Caller, r.Plan.Table)
}

func (r *run) Contain(step func() error) error {
	err := panics.Contain(r.executor.Log, "running a plan", step)
	if errors.Is(err, panics.ErrPanic) {
		return reason.InternalError.Errorf("%v", err)
	}
	return err
}

func (r *run) Reserve(ctx context.Context) (pinot.Meter, error) {
	if r.account != nil {
		r.account.restart()
		return r.account.charge, nil
	}
	ctx, cancel := r.InTime(ctx)
	defer cancel()
	account, err := r.executor.forecasts.admit(ctx, r.executor.budget, r.Plan)
	if err != nil {
		return nil, err
	}
	r.account = account
	return account.charge, nil
}

func (r *run) Probe(ctx context.Context, probe plan.Probe) (*pinot.Result, error) {
	if reply := r.executor.probes.cached(r.Plan, probe.Query); reply != nil {
		return reply, nil
	}
	client := r.executor.Client
	if !probe.OfStorage {
		client = client.As(r.Caller)
	}
	ctx, cancel := r.InTime(ctx)
	defer cancel()
	return r.executor.probes.ask(ctx, client, r.Plan, probe.Query)
}

func (r *run) Ask(ctx context.Context, query pinot.Query) (*pinot.Result, error) {
	ctx, cancel := r.InTime(ctx)
	defer cancel()
	return r.executor.Client.As(r.Caller).Query(ctx, query)
}

func (r *run) InMemory(scan *plan.ViewScan) *memory.Scan {
	storage := memory.Storage{Options: scan.Options, MaxGroups: scan.MaxGroups}
	return r.executor.Memory.Prepare(scan.View, scan.Parts, scan.Program, scan.Source, scan.Zone, storage)
}

func (r *run) Recall(node *plan.Recall) (scan *memory.Scan, withTail bool) {
	return r.executor.recall(node, r.Plan.Settings)
}

func (r *run) Unchanged(ctx context.Context, inventory *freshness.Inventory, scope freshness.Scope) bool {
	if r.Plan.Joined != nil {
		// A scan of a join has no other way to go on, so it is worth waiting for a scan of the table.
		return r.executor.Monitor.ConfirmUnchanged(ctx, inventory, scope)
	}
	return r.executor.Monitor.Unchanged(ctx, inventory, scope)
}

// AskStorage joins an equal query that is under way. That is safe for views alone, since
// their parts never change.
func (r *run) AskStorage(ctx context.Context, query pinot.Query) (*pinot.Result, error) {
	ctx, cancel := r.InTime(ctx)
	defer cancel()
	sentByThisRun := false
	shared := r.executor.viewQueries.DoChan(query.Options.String()+" "+query.SQL, func() (any, error) {
		sentByThisRun = true
		return r.askForAll(ctx, query)
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case outcome := <-shared:
		result := outcome.Val.(*pinot.Result)
		if outcome.Err != nil || sentByThisRun {
			return result, outcome.Err
		}
		// This run may hold the reply for longer than the one that paid for it.
		return result, r.account.charge(result.Size)
	}
}

// askForAll goes on when its own run stops, since others may be waiting for the reply.
func (r *run) askForAll(ctx context.Context, query pinot.Query) (result *pinot.Result, err error) {
	if !r.account.share() {
		return nil, context.Canceled
	}
	defer r.account.close()
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), r.halfTime)
	defer cancel()
	err = r.Contain(func() error {
		result, err = r.executor.Client.Query(ctx, query)
		return err
	})
	return result, err
}

// OnOneBroker takes the queries from the table's quota first, and tries the brokers in turn.
func (r *run) OnOneBroker(ctx context.Context, table pinot.TableName, queries int, read func(context.Context, plan.Broker) error) error {
	ctx, err := r.executor.Client.ReserveQuota(ctx, table, queries)
	if err != nil {
		return err
	}
	err = errors.New("no broker is known")
	for _, broker := range r.executor.Client.EachBroker(table) {
		err = r.readFrom(pinot.OnOneBroker(ctx), broker, queries, read)
		if !wrongBroker(err) {
			break
		}
	}
	return err
}

// readFrom makes up for replies that do not name their broker. A URL that was given may be a load
// balancer's, and its brokers differ only around a change, so there must then have been none.
func (r *run) readFrom(ctx context.Context, broker *pinot.Client, queries int, read func(context.Context, plan.Broker) error) error {
	var unnamed atomic.Bool
	asCaller := func(ctx context.Context, query pinot.Query) (*pinot.Result, error) {
		result, err := broker.As(r.Caller).Query(ctx, query)
		if err == nil && result.BrokerID == "" {
			unnamed.Store(true)
		}
		return result, err
	}
	if err := read(ctx, plan.Broker{AsCaller: asCaller, AsDecant: broker}); err != nil {
		return err
	}
	maybeSeveral := queries > 1 && unnamed.Load() && broker.BrokersGiven()
	if maybeSeveral && !r.executor.Monitor.ConfirmUnchanged(ctx, r.Plan.Inventory, freshness.SealedOnly) {
		return reason.DataChanged.Errorf("table %s is changing, and the replies may be from different brokers", r.Plan.Table)
	}
	return nil
}

// wrongBroker reports whether another broker may do better.
func wrongBroker(err error) bool {
	network, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork && network.Op == "dial" || pinot.HasCode(err, pinot.CodeNoRoute)
}

func (r *run) PartMissing(view catalog.ID) { r.executor.PartMissing(view) }

func (r *run) ProofFailed(table pinot.TableName) { r.executor.Monitor.Doubt(table) }

func (r *run) Start(node plan.Node) (end func(rows int)) {
	if r.Measures == nil {
		return func(int) {}
	}
	began := r.executor.Now()
	return func(rows int) {
		took := r.executor.Now().Sub(began)
		r.measuring.Lock()
		defer r.measuring.Unlock()
		r.Measures[node] = plan.Measure{Rows: rows, Millis: float64(took.Microseconds()) / 1000}
	}
}
