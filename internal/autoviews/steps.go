package autoviews

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"decant/catalog"
	"decant/internal/autoviews/policy"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/verify"
)

// take carries out steps in their order, and records each. It stops at a view that has changed since the survey.
func (m *Manager) take(ctx context.Context, s *survey, steps []policy.Step) error {
	for _, step := range steps {
		var err error
		switch step.Action {
		case policy.Keep:
			err = m.Catalog.Keep(ctx, s.snapshot.Named(step.View).ID)
		case policy.Drop:
			err = m.Refresher.DropAutomatic(ctx, s.snapshot.Named(step.View))
		default:
			return m.make(ctx, step)
		}
		if errors.Is(err, catalog.ErrChanged) || errors.Is(err, catalog.ErrNotFound) {
			return nil // the next round sees what became of it
		}
		if err == nil {
			err = m.record(ctx, func(ledger *policy.Ledger) { ledger.Record(step) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) make(ctx context.Context, step policy.Step) error {
	err := m.create(ctx, step.Offer, false)
	if err != nil && ctx.Err() != nil {
		return err // which is no refusal
	}
	return m.record(ctx, func(ledger *policy.Ledger) {
		if err != nil {
			ledger.Refused(step, err)
		} else {
			ledger.Record(step)
		}
	})
}

// create sends an offer's statement as a user would, so that it meets every check of rights and of exposure.
func (m *Manager) create(ctx context.Context, offer *policy.Offer, dryRun bool) error {
	_, err := m.Statements.Run(ctx, statement.Request{SQL: offer.Statement, Caller: m.Self, From: "--auto-views", DryRun: dryRun, ByDecant: true})
	return err
}

// check compares a view on trial with the broker, by its own query and by those that it was made for.
// It passes if they agree on some and differ on none. One that differs is forbidden.
func (m *Manager) check(ctx context.Context, s *survey, member *policy.Member) error {
	view := s.snapshot.Named(member.Name)
	own := policy.Probe{SQL: view.Query}
	if view.NullHandling || view.Properties["nullHandlingEnabled"] != "" {
		own.Options = pinot.OptionNullHandling + "=" + strconv.FormatBool(view.NullHandling)
	}
	agreed := 0
	var doubt error
	for _, probe := range append([]policy.Probe{own}, member.Probes...) {
		err := m.Verifier.Try(ctx, view, m.Self, probe.SQL, probe.Options)
		switch {
		case errors.Is(err, verify.ErrWrong):
			return m.forbid(ctx, view, "It gave another answer than the broker, and has answered no query. Decant's log has both answers.")
		case err != nil:
			doubt = err
			m.Log.Debug("cannot compare a view on trial with the broker", "view", view.Name, "query", probe.SQL, "error", err)
		default:
			agreed++
		}
	}
	if agreed == 0 {
		return errors.Join(fmt.Errorf("compare view %s with the broker: %w", view.Name, doubt),
			m.record(ctx, func(ledger *policy.Ledger) { ledger.Unsettled(view.Name, m.now()) }))
	}
	err := m.Catalog.Alter(ctx, view.ID, func(view *catalog.View) error {
		view.Policy.OnTrial = false
		return nil
	})
	if err != nil {
		return err
	}
	return m.record(ctx, func(ledger *policy.Ledger) {
		ledger.Passed(view.Name, english.Plural(agreed, "query", "queries"), m.now())
	})
}

// forbid writes the ban first. If the view then cannot be dropped, a later round drops it.
func (m *Manager) forbid(ctx context.Context, view *catalog.Entry, why string) error {
	if err := m.note(ctx, policy.Forbid, view.Name, view.Base, why); err != nil {
		return err
	}
	return m.Refresher.DropAutomatic(ctx, view)
}

// note records a decision that the policy did not make.
func (m *Manager) note(ctx context.Context, action policy.Action, view, table pinot.TableName, why string) error {
	step := policy.Step{Decision: policy.Decision{At: m.now(), Action: action, Table: table, View: view, Reason: why}}
	return m.record(ctx, func(ledger *policy.Ledger) { ledger.Record(step) })
}
