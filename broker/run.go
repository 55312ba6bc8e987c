package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"decant/internal/memory"
	"decant/internal/merge"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/rewrite"
)

// defaultTimeout is the broker's.
const defaultTimeout = 10 * time.Second

// execution is one run of a plan.
type execution struct {
	*Endpoint
	plan   *rewrite.Plan
	caller pinot.Identity

	names, types *pinot.Result

	mu         sync.Mutex
	groups     *merge.Groups
	stats      pinot.Stats
	fromMemory bool
}

// run checks the caller's rights, and then sends the plan's queries side by side.
func (e *Endpoint) run(ctx context.Context, req *request, plan *rewrite.Plan) (*answer, error) {
	caller := req.caller()
	x := &execution{Endpoint: e, plan: plan, caller: caller, groups: plan.Program.NewGroups()}
	timeout := req.options.Timeout()
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	group, ctx := errgroup.WithContext(ctx)
	start := func(f func() error) { group.Go(func() error { return e.guard(f) }) }

	// Only the base table's share may take as long as the original. The rest gets a
	// part of the time, so that there is some left to fall back in.
	brief, cancel := context.WithTimeout(ctx, cmp.Or(timeout, defaultTimeout)/2)
	defer cancel()
	if err := e.Access.Check(brief, caller, plan.Table); err != nil {
		return nil, err
	}
	for _, probe := range []struct {
		query pinot.Query
		into  **pinot.Result
	}{{plan.Names, &x.names}, {plan.Types, &x.types}, {plan.Trial, new(*pinot.Result)}} {
		if *probe.into = e.probes.cached(plan, probe.query); *probe.into == nil && probe.query.SQL != "" {
			start(func() (err error) {
				*probe.into, err = e.probes.ask(brief, e.Client.As(caller), plan, probe.query)
				return err
			})
		}
	}
	if len(plan.BaseLegs) > 0 {
		start(func() error { return x.readBase(ctx) })
	}
	var scans []*memory.Scan
	for _, view := range plan.Views {
		if scan := e.Memory.Prepare(view.View, view.Parts, plan.Program, view.Source, plan.Settings.Zone); scan != nil {
			scans = append(scans, scan)
			continue
		}
		for _, leg := range plan.Legs(view) {
			start(func() error { return x.readView(brief, view, leg) })
		}
	}
	err := e.guard(func() error { return x.readMemory(brief, scans) })
	if err = cmp.Or(group.Wait(), err); err != nil {
		return nil, err
	}
	return x.finish()
}

func (x *execution) readMemory(ctx context.Context, scans []*memory.Scan) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, scan := range scans {
		matched, err := scan.Into(ctx, x.groups, x.plan.MaxGroups)
		if err != nil {
			return err
		}
		x.stats.DocsScanned += matched
		x.fromMemory = true
	}
	return nil
}

func legQuery(leg *merge.Leg, options pinot.Options) pinot.Query {
	return pinot.Query{Table: leg.Table, SQL: leg.Select.String(), Options: options}
}

// add merges the reply to a leg.
func (x *execution) add(leg *merge.Leg, result *pinot.Result, err error) error {
	if err != nil {
		return fmt.Errorf("read %s: %w", leg.Table, err)
	}
	if result.RowFilters {
		return reason.AccessDenied.Errorf("a row filter applies to %s", leg.Table)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.stats.Add(result.Stats)
	x.stats.DocsScanned -= int64(leg.Parts) // the markers
	return x.groups.Add(leg, result, x.plan.Settings.Zone)
}

// readView joins an equal query that is under way. That is safe for views alone,
// since their parts never change.
func (x *execution) readView(ctx context.Context, view rewrite.ViewRead, leg *merge.Leg) error {
	query := legQuery(leg, x.plan.ViewOptions)
	shared := x.viewQueries.DoChan(query.Options.String()+" "+query.SQL, func() (any, error) {
		deadline, _ := ctx.Deadline()
		ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline) // others may be waiting
		defer cancel()
		var result *pinot.Result
		err := x.guard(func() (err error) {
			result, err = x.Client.Query(ctx, query)
			return err
		})
		return result, err
	})
	var err error
	select {
	case <-ctx.Done():
		return ctx.Err()
	case outcome := <-shared:
		err = x.add(leg, outcome.Val.(*pinot.Result), outcome.Err)
	}
	if errors.Is(err, merge.ErrPartMissing) || pinot.HasCode(err, pinot.CodeNoTable) {
		x.Refresher.Suspect(view.ID)
	}
	return err
}

// readBase asks one broker for everything, because each broker takes in a swap of
// segments at a moment of its own.
func (x *execution) readBase(ctx context.Context) error {
	err := errors.New("no broker is known")
	for _, broker := range x.Client.EachBroker(x.plan.Table) {
		var results []*pinot.Result
		var dial *net.OpError
		if results, err = x.askBase(ctx, broker); errors.As(err, &dial) && dial.Op == "dial" || pinot.HasCode(err, pinot.CodeNoRoute) {
			continue
		}
		for i := 0; i < len(results) && err == nil; i++ {
			err = x.add(x.plan.BaseLegs[i], results[i], nil)
		}
		break
	}
	return err
}

// askBase runs the proofs last, so that they cover whatever the legs saw.
func (x *execution) askBase(ctx context.Context, broker *pinot.Client) ([]*pinot.Result, error) {
	ctx = pinot.OnOneBroker(ctx)
	results := make([]*pinot.Result, len(x.plan.BaseLegs))
	legs, legCtx := errgroup.WithContext(ctx)
	for i, leg := range x.plan.BaseLegs {
		legs.Go(func() error {
			return x.guard(func() (err error) {
				results[i], err = broker.As(x.caller).Query(legCtx, legQuery(leg, x.plan.BaseOptions))
				return err
			})
		})
	}
	if err := legs.Wait(); err != nil {
		return nil, fmt.Errorf("read %s: %w", x.plan.Table, err)
	}
	if unreachable := x.plan.Unreachable; unreachable != nil {
		if rows, err := broker.Count(ctx, x.plan.Inventory.Table.Name, unreachable); err != nil || rows > 0 {
			return nil, cmp.Or(err, reason.NullHandling.Errorf("this engine cannot select the rows where %v", unreachable))
		}
	}
	for _, proof := range x.plan.Proofs {
		if holds, err := proof.Holds(ctx, broker); err != nil {
			return nil, err
		} else if !holds {
			x.Monitor.Doubt(proof.Table)
			return nil, reason.DataChanged.Errorf("table %s no longer serves all the rows that the view was built from", proof.Table)
		}
	}
	return results, nil
}

func (x *execution) finish() (*answer, error) {
	plan, groups := x.plan, x.groups
	a := &answer{schema: x.names.Table.Schema, stats: x.stats, fromMemory: x.fromMemory}
	for _, group := range groups.All {
		a.matched += group.Rows()
	}
	types := a.schema.Types
	if x.types != nil {
		types = slices.Concat(types, x.types.Table.Schema.Types)
	}
	empty := !slices.ContainsFunc(groups.All, func(g *merge.Group) bool { return plan.Program.Query.Selection || g.Rows() > 0 })
	switch {
	case len(types) != len(plan.Program.Typed):
		return nil, reason.ResultUnsure.Errorf("Pinot gives the query other columns than it selects")
	case empty && (plan.EmptyUnsound || !plan.NamesEmpty):
		return nil, reason.ResultUnsure.Errorf("no row matches, and Pinot's answer then depends on which segments it skips")
	case empty:
		a.verbatim = x.names.Table.Cells
		return a, nil
	case !plan.Settings.Release.AtLeast(1, 2) && groups.MayBeBlank():
		return nil, reason.ResultUnsure.Errorf("old releases drop a result whose BYTES keys are all empty")
	case plan.NullsUnsound && groups.HasNull():
		return nil, reason.NullHandling.Errorf("the broker may take this result's nulls for values; on the single-stage engine, set %s=false", pinot.OptionServerFinal)
	}
	var err error
	if a.rows, err = groups.Finish(types); err != nil {
		return nil, reason.ResultUnsure.Errorf("%v", err)
	}
	return a, nil
}
