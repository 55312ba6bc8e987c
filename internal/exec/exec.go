// Package exec runs plans. It gives their nodes what they need: Pinot, the parts that are in
// memory, and a share of the one budget of memory that all plans have.
//
// A plan spends only what its table's query quota can spare, and stops when its caller leaves.
// One that fails for any reason leaves its caller to forward the query.
package exec

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/singleflight"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/access"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/reason"
	"decant/internal/storage/memory"
)

// Config is what an Executor needs.
type Config struct {
	Client  *pinot.Client
	Access  *access.Checker
	Memory  *memory.Store
	Monitor *freshness.Monitor
	// Budget is the memory that all running plans share.
	Budget pinot.ByteSize
	// PartMissing hears of a view whose storage lacks a part.
	PartMissing func(catalog.ID)
	Now         func() time.Time
	Log         *slog.Logger
}

// Executor runs plans. It is safe for concurrent use.
type Executor struct {
	Config
	budget      *budget
	forecasts   forecasts
	probes      *probes
	accepted    *accepted
	viewQueries singleflight.Group
	extracts    *extracts
}

// New makes an Executor.
func New(config Config) *Executor {
	return &Executor{Config: config, budget: &budget{size: config.Budget}, forecasts: newForecasts(), probes: newProbes(), accepted: newAccepted(), extracts: newExtracts()}
}

// Request is a plan, and whom it is run for.
type Request struct {
	Plan   *plan.Plan
	Caller pinot.Identity
	// Timeout is the query's own, or zero.
	Timeout time.Duration
	// Measures, if set, takes the rows and the time of each node that ends.
	Measures map[plan.Node]plan.Measure
}

// Result is a plan's rows. They count against the budget, with room to write them out as
// text, until the Result is closed.
type Result struct {
	*plan.Rows
	account *account
}

// Close gives the plan's memory back.
func (r *Result) Close() { r.account.close() }

// Run gives a plan's result, which the caller must close. It stops when ctx ends.
func (e *Executor) Run(ctx context.Context, request Request) (*Result, error) {
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, request.Timeout)
		defer cancel()
	}
	if request.Plan.Outer != nil {
		return e.runOuter(ctx, request)
	}
	r := &run{executor: e, Request: request, halfTime: time.Now().Add(cmp.Or(request.Timeout, pinot.DefaultTimeout) / 2)}

	var rows *plan.Rows
	err := r.Contain(func() (err error) {
		ctx := pinot.ForPlan(ctx)
		if err := r.checkAccess(ctx); err != nil {
			return err
		}
		rows, err = request.Plan.Run(ctx, r)
		return err
	})
	if r.account != nil {
		e.forecasts.learn(request.Plan, r.account.need(), err)
	}
	if err == nil {
		return &Result{rows, r.account}, nil
	}
	if r.account != nil {
		r.account.close()
	}
	if errors.Is(err, pinot.ErrOverQuota) {
		return nil, reason.QuotaLow.Errorf("%v", err)
	}
	return nil, err
}

// Warm reports whether memory holds all that a plan could take from it. It has the rest loaded, as a run would.
func (e *Executor) Warm(p *plan.Plan) bool {
	warm := true
	for _, block := range p.Blocks() {
		warm = e.warm(block) && warm
	}
	return warm
}

func (e *Executor) warm(p *plan.Plan) bool {
	r := &run{executor: e, Request: Request{Plan: p}}
	warm := true
	for _, view := range p.Views() {
		warm = r.InMemory(view) != nil && warm
	}
	if recall := p.Recall(); recall != nil && recall.Lacks(r.Recall(recall)) {
		return false
	}
	return warm
}

// Open runs a Delegate for a caller, and gives Pinot's reply, which the caller must close.
// The reply is streamed, so it takes nothing from the budget.
func (e *Executor) Open(ctx context.Context, delegate *plan.Delegate, route plan.Route, caller pinot.Identity) (*plan.Reply, error) {
	return delegate.Open(ctx, plan.Call{
		Route: route, Caller: caller, Client: e.Client, PartMissing: e.PartMissing,
		MayRead: func(table pinot.TableName) bool { return e.Access.Check(ctx, caller, table) == nil },
	})
}
