// Package autoviews makes and drops views by itself, within a budget of storage. Package policy
// decides, package advisor designs the views, and this package gives them the facts and takes their steps.
//
// Every instance adds its queries to one workload in the catalog's store. The one that holds a lease
// goes round: it drops what has to go, or else checks a view that has been built, or else looks for a new one.
package autoviews

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/access/rights"
	"decant/internal/advisor"
	"decant/internal/advisor/traffic"
	"decant/internal/autoviews/policy"
	"decant/internal/clock"
	"decant/internal/ddl/statement"
	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/timerange"
	"decant/internal/verify"
	"decant/refresh"
)

// Config is what a Manager needs.
type Config struct {
	// Budget is zero in an instance that makes no views. That still adds its queries to the workload, if another does.
	Budget policy.Bytes
	// Interval is the pause between two rounds.
	Interval time.Duration
	// Self is Decant's own identity, with which it creates and checks views.
	Self pinot.Identity

	Client     *pinot.Client
	Catalog    *catalog.Catalog
	Monitor    *freshness.Monitor
	Refresher  *refresh.Refresher
	Rights     *rights.Guard
	Statements statement.Runner
	Traffic    *traffic.Log
	Advisor    *advisor.Advisor
	Verifier   *verify.Verifier
	Now        func() time.Time
	Log        *slog.Logger
}

// Manager runs the statements about automatic views and, while Serve runs, decides about them.
type Manager struct {
	Config
	books books
	meter *policy.Meter
	// readings belongs to the rounds.
	readings map[catalog.ID]reading
}

// New makes a Manager, which counts the queries that come from now on.
func New(config Config) *Manager {
	return &Manager{Config: config, books: books{config.Catalog.Notes()}, meter: policy.NewMeter(config.Traffic.Shapes())}
}

func (m *Manager) now() timerange.Instant { return timerange.At(m.Now()) }

// Serve does the instance's part until ctx ends.
func (m *Manager) Serve(ctx context.Context) {
	alone := m.Refresher.LeasePatience == 0
	if alone && m.Budget == 0 {
		return
	}
	var sharing sync.WaitGroup
	defer sharing.Wait()
	sharing.Go(func() { m.repeat(ctx, 2*m.Interval, "add this instance's queries to the workload", m.share) })
	if m.Budget > 0 {
		m.repeat(ctx, m.Interval, "take the lease for automatic views", m.lead)
	}
}

// lead goes round for as long as this instance has the lease.
func (m *Manager) lead(ctx context.Context) error {
	err := m.Catalog.Hold(ctx, catalog.AutomaticLease, m.Now(), m.Refresher.LeasePatience, func(ctx context.Context, _ *catalog.Lease) error {
		m.repeat(ctx, m.Interval, "decide about automatic views", m.round)
		return nil
	})
	if errors.Is(err, catalog.ErrLeaseHeld) {
		return nil
	}
	return err
}

// longestRound bounds one piece of work, such as the samples for a search.
const longestRound = 15 * time.Minute

// repeat calls work after each pause, until ctx ends. It logs the first of a run of failures.
func (m *Manager) repeat(ctx context.Context, pause time.Duration, what string, work func(context.Context) error) {
	for failing := false; clock.Sleep(ctx, pause) == nil; {
		err := panics.Contain(m.Log, "working on automatic views", func() error { return work(ctx) })
		if err != nil && !failing && ctx.Err() == nil {
			m.Log.Warn("cannot "+what+"; trying again", "error", err)
		}
		failing = err != nil
	}
}

// round does the most urgent of what is due.
func (m *Manager) round(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, longestRound)
	defer cancel()
	if standing := m.Refresher.Storage.Auditor.Standing(ctx); standing.NeedsRecovery() {
		return errors.New(standing.Warning())
	}
	shared, err := m.books.readShared(ctx, m.now())
	if err != nil {
		return err
	}
	s, err := m.survey(ctx, shared)
	if err != nil {
		return err
	}
	var (
		steps  []policy.Step
		due    *policy.Member
		search *policy.Search
	)
	err = m.update(ctx, func(ledger *policy.Ledger) (save bool) {
		outdated := timerange.Span(s.Now-ledger.Reviewed) >= timerange.Minute || ledger.Budget != m.Budget
		steps, due, search = ledger.Review(s.World), ledger.DueCheck(s.World), ledger.Search(s.World)
		return outdated || len(steps) > 0 || due != nil || search != nil
	})
	switch {
	case err != nil:
		return err
	case len(steps) > 0:
		return m.take(ctx, s, steps)
	case due != nil:
		if err := m.check(ctx, s, due); err != nil {
			return err
		}
		return m.round(ctx) // so that the next view need not wait. This one is now in use or gone.
	case search != nil:
		return m.search(ctx, s, search)
	}
	return nil
}

// update changes the ledger, and logs the decisions that were made.
func (m *Manager) update(ctx context.Context, change func(*policy.Ledger) (save bool)) error {
	decisions, err := m.books.updateLedger(ctx, change)
	for _, d := range decisions {
		m.Log.Info("decided about an automatic view", "action", d.Action, "table", d.Table, "view", d.View, "reason", d.Why())
	}
	return err
}

// record writes into the ledger what has been done, even if the work is being stopped.
func (m *Manager) record(ctx context.Context, change func(*policy.Ledger)) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return m.update(ctx, func(ledger *policy.Ledger) bool {
		change(ledger)
		return true
	})
}
