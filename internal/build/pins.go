package build

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/rewrite"
)

// An edition may be made of many queries, and the streams go on between them. A row that moved to another
// group meanwhile would count in both or in neither. So those queries are pinned: they name the records
// that counted at one moment by their positions, and read them whether or not an upsert has superseded them since.

// mostPinBytes keeps a query within the 20 million characters that a broker reads.
const mostPinBytes = 16 << 20

// pins has the rows that some tables had at one moment.
type pins struct {
	filters map[pinot.TableName]sql.Expr
	// open has the segments among them that a commit may yet replace.
	open map[pinot.TableName][]string
}

func newPins() *pins {
	return &pins{filters: map[pinot.TableName]sql.Expr{}, open: map[pinot.TableName][]string{}}
}

// needsPin reports whether a table's rows can change with no change to its segments, or hide each other.
func needsPin(table *pinot.Table) bool { return table.Has(pinot.Realtime) || table.Upsert() }

// apply gives the definition, and the options, by which a view's queries read just the pinned rows.
func (p *pins) apply(definition *rewrite.Definition, options pinot.Options) (*rewrite.Definition, pinot.Options) {
	return definition.Only(p.filters), withAllVersions(options)
}

// checkInPlace comes after the last query. It fails if a commit may have given the pinned rows other positions.
func (p *pins) checkInPlace(ctx context.Context, a *attempt) error {
	for name, open := range p.open {
		later, err := a.monitor.CheckAfter(ctx, name, a.source.lastRead)
		if err != nil {
			return pinot.Unsettled("cannot check %s after it was read: %v", name, err)
		}
		if !later.Inventory.KeepsPositions(open, a.track.Cursor.Tables[name]) {
			return pinot.Unsettled("a commit may have moved the rows of %s while they were read", name)
		}
	}
	return nil
}

// pinNow pins all the rows that the view's tables have now. That is later than the cursor, so the next patch brings every row to one cursor.
func pinNow(ctx context.Context, a *attempt) (*pins, error) {
	p := newPins()
	for _, table := range a.status.Tables() {
		if !needsPin(table.Table) {
			continue
		}
		if err := p.addNow(ctx, a, table); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *pins) addNow(ctx context.Context, a *attempt, table *freshness.Inventory) error {
	name := table.Table.Name
	sealed, err := settledSegments(ctx, a, table)
	if err != nil {
		return err
	}
	var whole, listed sql.Expr
	if !table.Table.Upsert() {
		whole = pinot.InSegments(sealed)
		listed = sql.Apply(sql.Not, whole)
	}
	limit := a.track.settings.MaxLimit
	positions, err := a.source.broker.Positions(ctx, name, listed, min(limit, mostValues), onOneReplica(a.source.options))
	a.source.noteRead()
	if err != nil {
		return err
	}
	p.filters[name] = sql.Apply(sql.Or, whole, positions.Filter())
	if len(positions) >= min(limit, mostValues) || len(p.filters[name].String()) > mostPinBytes {
		return fmt.Errorf("the view needs several queries, and %s has too many records to name in each; filter the view, or make it coarser", name)
	}
	for _, segment := range sealed {
		delete(positions, segment)
	}
	p.open[name] = slices.Collect(maps.Keys(positions))
	return nil
}

// settledSegments names the sealed segments that the servers have loaded. A long pass may have seen several commits since its cursor.
func settledSegments(ctx context.Context, a *attempt, table *freshness.Inventory) ([]string, error) {
	now, err := a.monitor.CheckAfter(ctx, table.Table.Name, a.source.now())
	if err != nil {
		return nil, pinot.Unsettled("cannot check %s before it is read: %v", table.Table.Name, err)
	}
	for _, inventory := range []*freshness.Inventory{now.Inventory, table} {
		_, err = a.loads.awaitSegments(ctx, a.status, inventory, inventory.Sealed)
		if err == nil {
			err = a.loads.awaitKeys(ctx, inventory)
		}
		if err == nil {
			return freshness.Names(inventory.Sealed), nil
		}
	}
	return nil, err
}
