package autoviews

import (
	"cmp"
	"context"

	"decant/catalog"
	"decant/internal/access/rights"
	"decant/internal/autoviews/policy"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/timerange"
)

// Overview is what one caller may know of automatic views, for SQL, REST and the UI alike. Its lists are never nil.
type Overview struct {
	// Budget is zero while no instance makes views.
	Budget    policy.Bytes      `json:"budgetBytes"`
	Views     []Listed          `json:"views"`
	Decisions []policy.Decision `json:"decisions"` // newest first
}

// State is how far an automatic view has come.
type State string

// The states.
const (
	Building  State = "building"
	Checking  State = "checking"
	InUse     State = "in_use"
	Forbidden State = "forbidden"
)

// Listed is an automatic view, or the ban on one. Its figures are those that the policy last went by.
type Listed struct {
	Name        pinot.TableName `json:"name"`
	Table       pinot.TableName `json:"table"`
	State       State           `json:"state"`
	Bytes       policy.Bytes    `json:"diskBytes"`
	DailySaving timerange.Span  `json:"dailySavingMs"`
	DailyCost   timerange.Span  `json:"dailyCostMs"`
}

func cannotRead(err error) error {
	return refusal.Unavailable.Errorf("cannot read the catalog: %v", err)
}

// Overview covers the tables that the caller may read.
func (m *Manager) Overview(ctx context.Context, identity pinot.Identity) (*Overview, error) {
	ledger, _, err := read[policy.Ledger](ctx, m.books, ledgerKey)
	if err != nil {
		return nil, cannotRead(err)
	}
	history, _, err := read[[]policy.Decision](ctx, m.books, decisionsKey)
	if err != nil {
		return nil, cannotRead(err)
	}
	all := &Overview{Budget: m.Budget, Decisions: *history}
	if ledger.Active(m.now()) && m.Refresher.LeasePatience > 0 { // then the lease may be another instance's
		all.Budget = ledger.Budget
	}
	for _, view := range m.Catalog.Snapshot().Views {
		if view.Automatic() {
			all.Views = append(all.Views, listed(view, ledger.Member(view.Name)))
		}
	}
	for _, ban := range ledger.Bans {
		all.Views = append(all.Views, Listed{Name: ban.Name, Table: ban.Table, State: Forbidden})
	}
	caller := m.Rights.Of(identity)
	visible, err := all.within(caller.TableFilter(ctx))
	if err != nil {
		return nil, err
	}
	visible.withholdRefusals(ctx, caller)
	return visible, nil
}

func listed(view *catalog.Entry, member *policy.Member) Listed {
	l := Listed{Name: view.Name, Table: view.Base, State: InUse}
	switch {
	case view.Policy.OnTrial && view.LastPass == 0:
		l.State = Building
	case view.Policy.OnTrial:
		l.State = Checking
	}
	if member != nil {
		l.Bytes = member.Bytes
		l.DailySaving = timerange.Span(member.Saved.Milliseconds())
		l.DailyCost = timerange.Span(member.Cost().Milliseconds())
	}
	return l
}

// within keeps what is about the tables that pass a test, which it asks once about each.
func (o *Overview) within(maySee func(pinot.TableName) (bool, error)) (*Overview, error) {
	verdicts := map[pinot.TableName]bool{}
	var failure error
	passes := func(table pinot.TableName) bool {
		if _, asked := verdicts[table]; !asked {
			visible, err := maySee(table)
			verdicts[table], failure = visible, cmp.Or(failure, err)
		}
		return verdicts[table]
	}
	kept := &Overview{Budget: o.Budget, Views: []Listed{}, Decisions: []policy.Decision{}}
	for _, view := range o.Views {
		if passes(view.Table) {
			kept.Views = append(kept.Views, view)
		}
	}
	for _, decision := range o.Decisions {
		if passes(decision.Table) {
			kept.Decisions = append(kept.Decisions, decision)
		}
	}
	return kept, failure
}

// withholdRefusals leaves a statement's error only for a caller who could get it by sending that statement, since
// it may name Pinot's users. Each check costs the controller two requests, so only the latest few views have one.
func (o *Overview) withholdRefusals(ctx context.Context, caller rights.Caller) {
	const mostChecks = 3
	may := map[pinot.TableName]bool{}
	for i := range o.Decisions {
		d := &o.Decisions[i]
		if _, asked := may[d.View]; d.Refusal != "" && !asked && len(may) < mostChecks {
			may[d.View] = caller.MayChange(ctx, pinot.MayCreate, d.View) == nil
		}
		if !may[d.View] {
			d.Refusal = ""
		}
	}
}
