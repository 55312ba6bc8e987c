// Package exec runs plans. It reads views from memory or from Pinot, reads the base table's
// share and proves that it fits them, and merges it all into the query's rows.
//
// All plans share one budget of memory, and spend only what a table's query quota can spare.
// A plan that fails for any reason leaves its caller to forward the query.
package exec

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"decant/catalog"
	"decant/internal/access"
	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/storage/memory"
	"decant/rewrite"
)

// defaultTimeout is the broker's.
const defaultTimeout = 10 * time.Second

// Config is what an Executor needs.
type Config struct {
	Client *pinot.Client
	Access *access.Checker
	Memory *memory.Store
	// Budget is the memory that all running plans share.
	Budget pinot.ByteSize
	// PartMissing hears of a view whose storage lacks a part.
	PartMissing func(catalog.ID)
	// ProofFailed hears of a table that no longer serves the rows that a view was built from.
	ProofFailed func(pinot.TableName)
	Log         *slog.Logger
}

// Executor runs plans. It is safe for concurrent use.
type Executor struct {
	Config
	budget      *budget
	forecasts   forecasts
	probes      *probes
	viewQueries singleflight.Group
}

// New makes an Executor.
func New(config Config) *Executor {
	return &Executor{Config: config, budget: &budget{size: config.Budget}, forecasts: newForecasts(), probes: newProbes()}
}

// Request is a plan, and whom it is run for.
type Request struct {
	Plan   *rewrite.Plan
	Caller pinot.Identity
	// Timeout is the query's own, or zero.
	Timeout time.Duration
}

// run is one run of a plan.
type run struct {
	*Executor
	plan   *rewrite.Plan
	caller pinot.Identity

	names, types *pinot.Result // the replies to the plan's probes
	account      *account

	mu         sync.Mutex
	groups     *merge.Groups
	stats      pinot.Stats
	fromMemory bool
}

// Run gives a plan's result, which the caller must close. It stops when ctx ends.
func (e *Executor) Run(ctx context.Context, request Request) (result *Result, err error) {
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, request.Timeout)
		defer cancel()
	}
	// Only the base table's share may take as long as the original. The rest gets a
	// part of the time, so that there is some left to fall back in.
	halfTime := time.Now().Add(cmp.Or(request.Timeout, defaultTimeout) / 2)
	r := &run{Executor: e, plan: request.Plan, caller: request.Caller}
	err = e.guard(func() error {
		result, err = r.execute(pinot.ForPlan(ctx), halfTime)
		return err
	})
	if r.account != nil {
		e.forecasts.learn(r.plan, r.account.need(), err)
		if err != nil {
			r.account.close()
		}
	}
	if errors.Is(err, pinot.ErrOverQuota) {
		return nil, reason.QuotaLow.Errorf("%v", err)
	}
	return result, err
}

// execute takes the cheap steps first, so that a plan which fails in them has cost little.
func (r *run) execute(ctx context.Context, halfTime time.Time) (*Result, error) {
	brief, cancel := context.WithDeadline(ctx, halfTime)
	defer cancel()
	if err := r.Access.Check(brief, r.caller, r.plan.Table); err != nil {
		return nil, err
	}
	if err := r.askProbes(brief); err != nil {
		return nil, err
	}
	var err error
	r.account, err = r.forecasts.admit(brief, r.budget, r.plan)
	if err != nil {
		return nil, err
	}
	r.groups = r.plan.Program.NewGroups()
	r.groups.Meter = r.account.charge
	if err := r.read(ctx, halfTime); err != nil {
		return nil, err
	}
	return r.finish()
}

// askProbes lets each probe end even if another fails, since their replies are remembered.
func (r *run) askProbes(ctx context.Context) error {
	var asking errgroup.Group
	var trial *pinot.Result
	for _, probe := range []struct {
		query pinot.Query
		reply **pinot.Result
	}{{r.plan.Names, &r.names}, {r.plan.Types, &r.types}, {r.plan.Trial, &trial}} {
		*probe.reply = r.probes.cached(r.plan, probe.query)
		if *probe.reply != nil || probe.query.SQL == "" {
			continue
		}
		r.start(&asking, func() (err error) {
			*probe.reply, err = r.probes.ask(ctx, r.Client.As(r.caller), r.plan, probe.query)
			return err
		})
	}
	return asking.Wait()
}

// start runs a step beside the others of a group.
func (e *Executor) start(group *errgroup.Group, step func() error) {
	group.Go(func() error { return e.guard(step) })
}

// guard turns a panic into a reason to forward.
func (e *Executor) guard(step func() error) error {
	err := panics.Contain(e.Log, "running a plan", step)
	if errors.Is(err, panics.ErrPanic) {
		return reason.InternalError.Errorf("%v", err)
	}
	return err
}
