// Package pipeline takes a parsed query to its answer: it checks the caller's rights, has
// package rewrite plan the query, confirms that the table is unchanged, and has package exec
// run the plan. It knows nothing of HTTP.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/access"
	"decant/internal/byname"
	"decant/internal/exec"
	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/reason"
	"decant/internal/refusal"
	"decant/rewrite"
)

// Config is what a Pipeline needs.
type Config struct {
	Catalog   *catalog.Catalog
	Monitor   *freshness.Monitor
	Access    *access.Checker
	Executor  *exec.Executor
	Views     *byname.Reader
	Summaries *Summaries
	// NoRewrite forwards every query of a base table.
	NoRewrite bool
	// Shadow forwards those too that a plan could answer.
	Shadow bool
	// LearnCosts forwards those whose plans have been measured to be slower than the broker.
	LearnCosts bool
	Log        *slog.Logger
}

// Pipeline answers queries. It is safe for concurrent use.
type Pipeline struct {
	Config
	overflows overflows
	constants constants
	costs     *costs
}

// New makes a Pipeline.
func New(config Config) *Pipeline {
	return &Pipeline{Config: config, overflows: newOverflows(), constants: newConstants(), costs: newCosts()}
}

// Answer is what became of a query. One of Result, Stored, Failure and Miss is set.
type Answer struct {
	// Result is the rows of Plan. The caller must close it.
	Result *exec.Result
	// Stored is Pinot's reply for views' stored rows. The caller must close it.
	Stored *plan.Reply
	// Failure is an error that the query's caller must get.
	Failure error
	// Miss says why the query is to be forwarded. In shadow mode, Plan could have answered it.
	Miss *reason.Miss

	Plan *plan.Plan
	// Named are the views that the query names. Composed is the one that Plan reads by name, if any.
	Named    []*catalog.Entry
	Composed *catalog.Entry
	// Admitted and Denied give the outcome of the check of rights. Both are false if there was none.
	Admitted, Denied bool

	// shape is set if the time that the query takes is worth learning from.
	shape costShape

	// The rest is for EXPLAIN. Nothing is measured while measures is nil.
	explainsOnly bool
	unplanned    error       // why a query that names views has no Plan
	storedSteps  []plan.Step // what is done for it in the place of one
	verdicts     []rewrite.Verdict
	unserved     []*reason.Miss
	measures     map[plan.Node]plan.Measure
}

// Answer answers a query from views, or says why not.
func (p *Pipeline) Answer(ctx context.Context, q *Query) *Answer {
	answer := &Answer{}
	p.answer(ctx, q, answer, p.run)
	return answer
}

// runner runs an answer's plan. EXPLAIN passes one that does not.
type runner func(ctx context.Context, q *Query, answer *Answer) error

func (p *Pipeline) answer(ctx context.Context, q *Query, answer *Answer, run runner) {
	err := panics.Contain(p.Log, "answering a query", func() error {
		snapshot := p.Catalog.Snapshot()
		answer.Named = findViews(snapshot, q)
		if len(answer.Named) > 0 {
			return p.answerByName(ctx, q, snapshot, answer, run)
		}
		return p.answerFromViews(ctx, q, answer, run)
	})
	switch {
	case err == nil:
	case len(answer.Named) > 0 && refusal.KindOf(err) == refusal.Failed:
		answer.Failure = refusal.Unavailable.Errorf("%v", err)
	case len(answer.Named) > 0:
		answer.Failure = err
	case cancelled(err) != nil:
		answer.Failure = cancelled(err)
	case errors.Is(err, panics.ErrPanic):
		answer.Miss = reason.Of(err, reason.InternalError)
	default:
		answer.Miss = reason.Of(err, reason.QueryFailed)
	}
}

// cancelled gives Pinot's error if someone has cancelled a plan's query, and otherwise nil.
// Answering in another way would undo that.
func cancelled(err error) error {
	if exception, ok := errors.AsType[*pinot.QueryError](err); ok && exception.Code == pinot.CodeCancelled {
		return exception
	}
	return nil
}

// rewrite answers a query of a base table. It checks the caller's rights first, since
// planning takes work and tells of the views.
func (p *Pipeline) rewrite(ctx context.Context, q *Query, request rewrite.Request, answer *Answer, run runner) error {
	if err := p.checkEnabled(); err != nil {
		return err
	}
	rights := p.screen(ctx, q, &request, answer)
	if err := checkLetIn(rights); err != nil {
		return err
	}
	decision := p.confirmed(ctx, request, func(request rewrite.Request) *rewrite.Decision { return p.viewsOn(q.Table).Decide(ctx, request) })
	return p.follow(ctx, q, decision, rights, answer, run)
}

func (p *Pipeline) checkEnabled() error {
	if p.NoRewrite {
		return reason.RewriteDisabled.Errorf("Decant runs with --rewrite=false")
	}
	if err := p.Catalog.Unread(); err != nil {
		return reason.FreshnessUnknown.Errorf("%v", err)
	}
	return nil
}

// checkLetIn gives nil if the outcome of a check of rights allows a query to be planned.
func checkLetIn(rights error) error {
	if errors.Is(rights, pinot.ErrOverQuota) {
		return reason.QuotaLow.Errorf("the caller's rights cannot be checked: %v", rights)
	}
	if !access.LetIn(rights) {
		return rights
	}
	return nil
}

// follow runs a decision's plan, unless something speaks for forwarding the query after all.
func (p *Pipeline) follow(ctx context.Context, q *Query, decision *rewrite.Decision, rights error, answer *Answer, run runner) error {
	request := q.Request
	answer.unserved = decision.Unserved
	answer.verdicts = decision.Verdicts
	switch {
	case decision.Plan == nil:
		return decision.Miss
	case rights != nil:
		// The table is empty or the check failed. EXPLAIN still gets the verdicts, but no plan runs.
		return rights
	}
	answer.Plan = decision.Plan
	if p.Shadow {
		return reason.Shadow.Errorf("view %s could answer", decision.Plan.MainView().Name)
	}
	if p.LearnCosts && len(answer.Named) == 0 && !request.Options.ForcesView() {
		answer.shape = p.costs.shapeOf(decision.Plan)
		warm := func() bool { return p.Executor.Warm(decision.Plan) }
		if err := p.costs.forward(answer.shape, request.Now, warm); err != nil {
			return err
		}
	}
	return run(ctx, q, answer)
}

// screen gives nil if the caller may read all of the query's table, and of those that it looks up. It asks
// nothing, and gives nil too, where no view could answer: such queries must cost Pinot nothing more.
func (p *Pipeline) screen(ctx context.Context, q *Query, request *rewrite.Request, answer *Answer) error {
	table, _ := request.Table() // planning reports the error
	base, _ := table.SplitType()
	if len(p.Catalog.Snapshot().On(base)) == 0 {
		return nil
	}
	tables := []pinot.TableName{table}
	// A view that is named may have lookups of its own, and a database leaves in doubt which table one reads.
	request.Lookups = len(answer.Named) == 0 && q.Traits.Hidden == nil && table.Database() == ""
	for i := 0; request.Lookups && i < len(q.Traits.Lookups); i++ {
		tables = append(tables, pinot.TableName(q.Traits.Lookups[i].Name.Text))
	}
	rights := p.screenAll(ctx, q, tables)
	answer.Admitted = rights == nil
	answer.Denied = pinot.Denied(rights)
	return rights
}

// screenAll gives nil if the caller may read all of some tables. A refusal comes before any other outcome.
func (p *Pipeline) screenAll(ctx context.Context, q *Query, tables []pinot.TableName) (rights error) {
	// The other half of the time is left for the original query.
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(q.Request.Options.Timeout(), pinot.DefaultTimeout)/2)
	defer cancel()
	for _, table := range tables {
		verdict := p.Access.Screen(ctx, q.Caller, table)
		if !access.LetIn(verdict) {
			return verdict
		}
		rights = cmp.Or(rights, verdict)
	}
	return rights
}

// Decide plans a query of a base table, and gives a plan only for a table that is confirmed unchanged.
func (p *Pipeline) Decide(ctx context.Context, request rewrite.Request) *rewrite.Decision {
	return p.confirmed(ctx, request, func(request rewrite.Request) *rewrite.Decision { return rewrite.Decide(ctx, request, p.Monitor.Table) })
}

func (p *Pipeline) confirmed(ctx context.Context, request rewrite.Request, decide func(rewrite.Request) *rewrite.Decision) *rewrite.Decision {
	decision := decide(request)
	if decision.Unfolded != nil {
		request.Constants = p.constants.fold(ctx, p.Executor.Client, decision.Unfolded, request.Options.Timeout())
		decision = decide(request)
	}
	first := decision.Plan
	if first == nil {
		return decision // so a query that no view serves never waits
	}
	// The wait leaves most of the caller's timeout, if there is one, to the query.
	if timeout := request.Options.Timeout(); timeout > 0 && !first.Confirmed() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout/4)
		defer cancel()
	}
	for _, block := range first.Blocks() {
		if err := p.confirm(ctx, block); err != nil {
			return rewrite.Refuse(err)
		}
	}
	if first.Confirmed() {
		return decision
	}

	// The check may have found a change, so the plan is made again.
	decision = decide(request)
	if decision.Plan != nil && !decision.Plan.Confirmed() {
		return rewrite.Refuse(reason.FreshnessUnknown.Errorf("table %s is changing", first.Table))
	}
	return decision
}

// confirm returns once each table of a block meets its need. Those of a join are checked side by side.
func (p *Pipeline) confirm(ctx context.Context, block *plan.Plan) error {
	if block.Joined == nil {
		return p.Monitor.Confirm(ctx, block.MainView().Base, block.Need)
	}
	var checks errgroup.Group
	for _, table := range block.Joined {
		checks.Go(func() error { return p.Monitor.Confirm(ctx, table, block.Need) })
	}
	return checks.Wait()
}

// run gives the answer the result of its plan.
func (p *Pipeline) run(ctx context.Context, q *Query, answer *Answer) (err error) {
	if err := p.overflows.recent(q); err != nil {
		return err
	}
	request := exec.Request{Plan: answer.Plan, Caller: q.Caller, Timeout: q.Request.Options.Timeout(), Measures: answer.measures}
	answer.Result, err = p.Executor.Run(ctx, request)
	if errors.Is(err, pinot.ErrGroupsLost) {
		p.overflows.note(q, pinot.ErrGroupsLost)
	} else if errors.As(err, new(plan.UnusableRows)) {
		p.overflows.note(q, err)
	}
	if err != nil && ctx.Err() == nil && reason.Of(err, reason.QueryFailed).Code == reason.QueryFailed {
		p.Log.Info("a plan failed, so its query is answered without it", "view", answer.Plan.MainView().Name, "error", err)
	}
	return err
}
