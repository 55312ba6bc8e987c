package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/storage/memory"
	"decant/rewrite"
)

// read merges the states of the views and of the base table, which it reads side by side.
func (r *run) read(ctx context.Context, halfTime time.Time) error {
	plan := r.plan
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	reads, ctx := errgroup.WithContext(ctx)
	if len(plan.BaseLegs) > 0 {
		reserved, err := r.Client.ReserveQuota(ctx, plan.Table, baseQueries(plan))
		if err != nil {
			return err
		}
		r.start(reads, func() error { return r.readBase(reserved) })
	}
	brief, cancel := context.WithDeadline(ctx, halfTime)
	defer cancel()
	var scans []*memory.Scan
	for _, view := range plan.Views {
		scan := r.Memory.Prepare(view.View, view.Parts, plan.Program, view.Source, plan.Settings.Zone)
		if scan != nil {
			scans = append(scans, scan)
			continue
		}
		for _, leg := range plan.Legs(view) {
			r.start(reads, func() error { return r.readView(brief, view, leg) })
		}
	}
	err := r.guard(func() error { return r.readMemory(brief, scans) })
	if err != nil {
		stop(err)
		_ = reads.Wait()          // they have been stopped
		return context.Cause(ctx) // which is a read's error if that stopped the scan
	}
	return reads.Wait()
}

// baseQueries is how many queries of the base table a plan sends.
func baseQueries(plan *rewrite.Plan) int {
	queries := len(plan.BaseLegs) + len(plan.Proofs)
	if plan.Unreachable != nil {
		queries++
	}
	return queries
}

func (r *run) readMemory(ctx context.Context, scans []*memory.Scan) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, scan := range scans {
		matched, err := scan.Into(ctx, r.groups, r.plan.MaxGroups)
		if err != nil {
			return err
		}
		r.stats.DocsScanned += matched
		r.fromMemory = true
	}
	return nil
}

func (r *run) legQuery(leg *merge.Leg, options pinot.Options) pinot.Query {
	return pinot.Query{Table: leg.Table, SQL: leg.Select.String(), Options: options, Meter: r.account.charge}
}

// add merges the reply to a leg.
func (r *run) add(leg *merge.Leg, result *pinot.Result) error {
	if result.RowFilters {
		return reason.AccessDenied.Errorf("a row filter applies to %s", leg.Table)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stats.Add(result.Stats)
	r.stats.DocsScanned -= int64(leg.Parts) // the markers
	return r.groups.Add(leg, result, r.plan.Settings.Zone)
}

func (r *run) readView(ctx context.Context, view rewrite.ViewRead, leg *merge.Leg) error {
	result, err := r.askView(ctx, r.legQuery(leg, r.plan.ViewOptions))
	if err != nil {
		err = fmt.Errorf("read %s: %w", leg.Table, err)
	} else {
		err = r.add(leg, result)
	}
	if errors.Is(err, merge.ErrPartMissing) || pinot.HasCode(err, pinot.CodeNoTable) {
		r.PartMissing(view.ID)
	}
	return err
}

// askView joins an equal query that is under way. That is safe for views alone, since
// their parts never change.
func (r *run) askView(ctx context.Context, query pinot.Query) (*pinot.Result, error) {
	sentByThisRun := false
	shared := r.viewQueries.DoChan(query.Options.String()+" "+query.SQL, func() (any, error) {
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
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	err = r.guard(func() error {
		result, err = r.Client.Query(ctx, query)
		return err
	})
	return result, err
}

// readBase asks one broker for everything, because each broker takes in a swap of
// segments at a moment of its own.
func (r *run) readBase(ctx context.Context) error {
	err := errors.New("no broker is known")
	for _, broker := range r.Client.EachBroker(r.plan.Table) {
		err = r.readBaseFrom(pinot.OnOneBroker(ctx), broker)
		if !wrongBroker(err) {
			break
		}
	}
	return err
}

// wrongBroker reports whether another broker may do better.
func wrongBroker(err error) bool {
	network, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork && network.Op == "dial" || pinot.HasCode(err, pinot.CodeNoRoute)
}

// readBaseFrom runs the proofs last, so that they cover whatever the legs saw. It merges
// nothing until they hold.
func (r *run) readBaseFrom(ctx context.Context, broker *pinot.Client) error {
	results := make([]*pinot.Result, len(r.plan.BaseLegs))
	legs, legCtx := errgroup.WithContext(ctx)
	for i, leg := range r.plan.BaseLegs {
		r.start(legs, func() (err error) {
			results[i], err = broker.As(r.caller).Query(legCtx, r.legQuery(leg, r.plan.BaseOptions))
			return err
		})
	}
	if err := legs.Wait(); err != nil {
		return fmt.Errorf("read %s: %w", r.plan.Table, err)
	}
	if err := r.prove(ctx, broker); err != nil {
		return err
	}
	for i, leg := range r.plan.BaseLegs {
		if err := r.add(leg, results[i]); err != nil {
			return err
		}
	}
	return nil
}

// prove checks that the legs and the views together hold each row once.
func (r *run) prove(ctx context.Context, broker *pinot.Client) error {
	if r.plan.Unreachable != nil {
		rows, err := broker.Count(ctx, r.plan.Inventory.Table.Name, r.plan.Unreachable)
		if err != nil || rows > 0 {
			return cmp.Or(err, reason.NullHandling.Errorf("this engine cannot select the rows where %v", r.plan.Unreachable))
		}
	}
	for _, proof := range r.plan.Proofs {
		holds, err := proof.Holds(ctx, broker)
		if err != nil {
			return err
		}
		if !holds {
			r.ProofFailed(proof.Table)
			return reason.DataChanged.Errorf("table %s no longer serves all the rows that the view was built from", proof.Table)
		}
	}
	return nil
}
