package quickstart

import (
	"context"
	"errors"
	"fmt"
	"time"

	"decant/internal/local/calls"
	"decant/internal/quirk"
)

const (
	tiersTable = "cdr_events_orgs"
	joinView   = "cdr_events_by_tier"

	createJoinView = `CREATE MATERIALIZED VIEW cdr_events_by_tier
AS SELECT DATE_TRUNC('DAY', c.callstarttimemillis) AS start_day, o.tier, COUNT(*) AS calls
FROM cdr_events c JOIN cdr_events_orgs o ON c.orgid = o.orgid GROUP BY 1, 2`

	goldByName = "SELECT SUM(calls) FROM cdr_events_by_tier WHERE tier = 'gold'"
	goldByJoin = `SET useMultistageEngine = true;
SELECT COUNT(*) FROM cdr_events c JOIN cdr_events_orgs o ON c.orgid = o.orgid WHERE o.tier = 'gold'`
)

// showJoin changes a table that a view joins, and watches the view follow with no REFRESH.
func (d *demo) showJoin(ctx context.Context) error {
	const multiStage = true
	if quirk.ProfileOf(d.release, multiStage).Has(quirk.RunsOnlySimpleJoins) {
		d.say("\n6. The view of a join is skipped: it needs Pinot 1.2 or later. Name one with --pinot-home or --controller.")
		return nil
	}
	tiers, err := d.createTable(ctx, tiersTable, (*calls.Table).CreateTiers)
	if err != nil {
		return err
	}
	d.say("\n6. Creating a view that joins the calls to their organisations' tiers, and reading it by name\n\n%s;\n\n%s\n", indent(createJoinView), indent(goldByName))
	before, err := d.makeGold(ctx, tiers, 1, 0)
	if err != nil {
		return err
	}
	if err := d.execute(ctx, createJoinView); err != nil {
		return err
	}
	if err := d.refresh(ctx, joinView); err != nil {
		return err
	}
	d.say(joinLayout, "calls of the gold tier", "Pinot's join", "the view")
	if err := d.awaitGold(ctx, "org1 is gold", before); err != nil {
		return err
	}

	after, err := d.makeGold(ctx, tiers, 2, before)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := d.awaitGold(ctx, "org2 becomes gold too", after); err != nil {
		return err
	}
	d.say("  The view followed the update by itself, after %.1f s.", time.Since(began).Seconds())
	return nil
}

const joinLayout = "  %-24s %14s %14s"

// makeGold moves the busiest few organisations to the gold tier. It gives that tier's
// calls by Pinot's own join, once they are more than before.
func (d *demo) makeGold(ctx context.Context, tiers *calls.Table, few int, before int64) (gold int64, err error) {
	err = d.unhurried(ctx, func(ctx context.Context) error { return tiers.LoadTiers(ctx, d.generator(1).Organisations, few) })
	if err != nil {
		return 0, fmt.Errorf("load the tiers: %w", err)
	}
	var failure error // a new table fails queries until a server has it
	err = await(ctx, "Pinot to join the new tiers", func() (bool, error) {
		reply, err := d.askPinot(ctx, tableName, goldByJoin)
		if err != nil {
			return false, err
		}
		gold, failure = whole(reply, 0), reply.Err()
		return gold > before && failure == nil, nil
	})
	return gold, errors.Join(err, failure)
}

// awaitGold waits until the view gives the number that Pinot's join gave, and prints both.
func (d *demo) awaitGold(ctx context.Context, moment string, byJoin int64) error {
	var byName int64
	err := await(ctx, fmt.Sprintf("the view %s to count %s calls", joinView, thousands(byJoin)), func() (bool, error) {
		reply, err := d.askDecant(ctx, goldByName)
		if err != nil {
			return false, err
		}
		byName = whole(reply, 0)
		return byName == byJoin, reply.Err()
	})
	if err != nil {
		return err
	}
	d.say(joinLayout, moment, thousands(byJoin), thousands(byName))
	return nil
}
