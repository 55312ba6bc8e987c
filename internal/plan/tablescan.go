package plan

import (
	"context"
	"errors"
	"fmt"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/sql"
)

// TableScan has Pinot compute states from rows of the base table, with the caller's rights.
type TableScan struct {
	Table   pinot.TableName
	Legs    []*merge.Leg
	Options pinot.Options
	Zone    pinot.Zone
	// Guards show that the legs and the views together hold each row once.
	Guards []TableGuard
}

// TableGuard is a condition on the base table.
type TableGuard interface {
	Node
	// Queries is how many the check sends to the broker.
	Queries() int
	Check(ctx context.Context, rt Runtime, broker *pinot.Client) error
}

// Describe gives the queries.
func (t *TableScan) Describe() []Step {
	return append([]Step{{Kind: "scan table", Subject: string(t.Table)}}, describeLegs(t.Legs)...)
}

// Inputs are the guards.
func (t *TableScan) Inputs() []Node { return nodes(t.Guards) }

// AddTo asks one broker for everything, because each broker takes in a swap of segments at
// a moment of its own. It merges nothing until the guards hold.
func (t *TableScan) AddTo(ctx context.Context, rt Runtime, states *States) error {
	end := rt.Start(t)
	queries := len(t.Legs)
	for _, guard := range t.Guards {
		queries += guard.Queries()
	}
	var replies []*pinot.Result
	err := rt.OnOneBroker(ctx, t.Table, queries, func(ctx context.Context, broker Broker) (err error) {
		replies, err = t.read(ctx, rt, broker, states)
		return err
	})
	if err != nil {
		return err
	}
	var rows int64
	for i, leg := range t.Legs {
		if replies[i] == nil {
			if err := t.addOverflowed(ctx, rt, states, leg); err != nil {
				return err
			}
			continue
		}
		if err := states.addReply(leg, replies[i], t.Zone); err != nil {
			return err
		}
		rows += replies[i].DocsScanned
	}
	end(int(rows))
	return nil
}

// addOverflowed reads a build's leg in shares.
func (t *TableScan) addOverflowed(ctx context.Context, rt Runtime, states *States, leg *merge.Leg) error {
	shares := leg.Divide()
	err := pinot.ErrGroupsLost
	for _, share := range shares {
		scan := *t
		scan.Legs = []*merge.Leg{share}
		err = scan.AddTo(ctx, rt, states)
		if err != nil {
			break
		}
	}
	if errors.Is(err, pinot.ErrGroupsLost) && !leg.IsShare() && states.abandon(leg) {
		return nil
	}
	return err
}

// read checks the guards last, so that they cover whatever the legs saw. It gives no reply for a leg that Overflowed.
func (t *TableScan) read(ctx context.Context, rt Runtime, broker Broker, states *States) ([]*pinot.Result, error) {
	replies := make([]*pinot.Result, len(t.Legs))
	var reads []func(context.Context) error
	for i, leg := range t.Legs {
		reads = append(reads, func(ctx context.Context) (err error) {
			replies[i], err = broker.AsCaller(ctx, states.query(leg, t.Options))
			if leg.Overflowed(replies[i], errors.Is(err, pinot.ErrGroupsLost)) {
				replies[i] = nil
				return nil
			}
			return err
		})
	}
	if err := together(ctx, rt, reads...); err != nil {
		return nil, fmt.Errorf("read %s: %w", t.Table, err)
	}
	for _, guard := range t.Guards {
		end := rt.Start(guard)
		if err := guard.Check(ctx, rt, broker.AsDecant); err != nil {
			return nil, err
		}
		end(0)
	}
	return replies, nil
}

// StillServed guards against a segment that Decant does not know yet, and that has taken the
// place of rows which a view holds.
type StillServed struct {
	leaf
	Proof freshness.Proof
}

// Describe gives the count that must hold.
func (s *StillServed) Describe() []Step {
	return []Step{{Kind: "proof", Subject: string(s.Proof.Table), Detail: fmt.Sprintf("%d rows WHERE %v", s.Proof.Rows, s.Proof.Where)}}
}

// Queries is one.
func (*StillServed) Queries() int { return 1 }

// Check counts the rows.
func (s *StillServed) Check(ctx context.Context, rt Runtime, broker *pinot.Client) error {
	holds, err := s.Proof.Holds(ctx, broker)
	if holds || err != nil {
		return err
	}
	rt.ProofFailed(s.Proof.Table)
	return reason.DataChanged.Errorf("table %s no longer serves all the rows that the view was built from", s.Proof.Table)
}

// NoneUnreachable guards against rows that the query's engine cannot select in a leg.
type NoneUnreachable struct {
	leaf
	Table pinot.TableName
	Where sql.Expr
}

// Describe gives the rows that must not exist.
func (n *NoneUnreachable) Describe() []Step {
	return []Step{guard(string(n.Table), fmt.Sprintf("no row has %v", n.Where))}
}

// Queries is one.
func (*NoneUnreachable) Queries() int { return 1 }

// Check counts the rows on the single-stage engine.
func (n *NoneUnreachable) Check(ctx context.Context, _ Runtime, broker *pinot.Client) error {
	rows, err := broker.Count(ctx, n.Table, n.Where)
	if err == nil && rows > 0 {
		return reason.NullHandling.Errorf("this engine cannot select the rows where %v", n.Where)
	}
	return err
}
