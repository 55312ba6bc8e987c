package ddl

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/rel"
	"decant/internal/sql"
)

// prober asks Pinot about a definition, reading at most one row of each segment.
type prober struct {
	client *pinot.Client
	table  pinot.TableName
}

// awaitRoute waits for the brokers to learn of a table that has just been created.
func (p *prober) awaitRoute(ctx context.Context) error {
	for patience := time.After(time.Minute); ; {
		_, err := p.client.Query(ctx, pinot.EmptyQuery(p.table))
		if !pinot.HasCode(err, pinot.CodeNoRoute) && !pinot.HasCode(err, pinot.CodeNoTable) {
			return nil // the probes report any other failure
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-patience:
			return refuse(http.StatusServiceUnavailable, "no broker serves table %s; check its broker tenant: %v", p.table, err)
		}
	}
}

// types gives the types of expressions as group keys.
func (p *prober) types(ctx context.Context, keys []sql.Expr) ([]pinot.DataType, error) {
	rows, err := p.client.Count(ctx, p.table, nil)
	if err != nil {
		return nil, err
	}
	if rows == 0 {
		return evidentTypes(keys, p.table)
	}
	// A server that skips all its segments, as half of a hybrid table may, calls every
	// key a STRING, and the broker may believe it unless another server sends rows.
	probe := &sql.Select{From: p.table.Source(), Where: pinot.FirstRows, GroupBy: keys}
	for i, e := range append(keys[:len(keys):len(keys)], sql.Fn("COUNT", &sql.Star{})) {
		probe.Items = append(probe.Items, merge.Aliased(e, i))
	}
	result, err := p.client.Query(ctx, pinot.Query{Table: p.table, SQL: probe.String(), Options: pinot.Options{pinot.OptionTimeout: probeTimeout}})
	if err != nil {
		return nil, refusedByPinot(err)
	}
	if result.Table == nil { // its last segment has just gone
		return evidentTypes(keys, p.table)
	}
	return result.Table.Schema.Types, nil
}

// evidentTypes serves a table with no rows, for which Pinot gives no true types.
func evidentTypes(keys []sql.Expr, table pinot.TableName) ([]pinot.DataType, error) {
	types := make([]pinot.DataType, len(keys))
	for i, key := range keys {
		if types[i] = evidentType(key); types[i] == "" {
			return nil, invalid("table %s has no rows yet, so the type of %v is unknown; load some rows first, or CAST it", table, key)
		}
	}
	return types, nil
}

func evidentType(e sql.Expr) pinot.DataType {
	if cast, ok := e.(*sql.Cast); ok {
		return pinot.DataType(cast.Target())
	}
	call, ok := e.(*sql.Call)
	if !ok {
		return ""
	}
	switch name := call.Func(); {
	case name == "datetimeconvert" && strings.Contains(call.String(), "SIMPLE_DATE_FORMAT"):
	case name == "datetrunc", name == "datetimeconvert", name == "timeconvert", name == "round", strings.Contains(name, "epoch"):
		return pinot.Long
	case name == "lower", name == "upper", name == "todatetime":
		return pinot.String
	}
	return ""
}

// validate has Pinot run the queries that a build would send. Some mistakes, such as
// a sum of names, show only on a row.
func (p *prober) validate(ctx context.Context, view *catalog.View) error {
	program, err := merge.Compile(&rel.Block{Keys: view.KeyExprs(), Outputs: view.Computed()}, view.Mode())
	if err != nil {
		return err
	}
	options := program.Options(pinot.Options{pinot.OptionTimeout: probeTimeout})
	source := program.FromRows(p.table, view.Filter.Expr, false)
	for _, leg := range program.Legs(source, 1) {
		leg.Select.Where = sql.Apply(sql.And, leg.Select.Where, pinot.FirstRows)
		if leg.Select.GroupBy == nil {
			leg.Select.GroupBy = []sql.Expr{pinot.SegmentName} // some sketches of no rows are an error
		}
		if _, err := p.client.Query(ctx, pinot.Query{Table: p.table, SQL: leg.Select.String(), Options: options}); err != nil {
			return refusedByPinot(err)
		}
	}
	return nil
}

// probeTimeout is longer than a dashboard's, since every segment is visited.
const probeTimeout = "60000"

const cannotRun = "this Pinot cannot run the view's query"

// refusedByPinot tells a mistake in the definition from a cluster that is busy or unwell.
func refusedByPinot(err error) error {
	blames := func(code pinot.ErrorCode) bool { return pinot.HasCode(err, code) }
	if slices.ContainsFunc(pinot.QueryFaults, blames) || pinot.HasStatus(err, http.StatusInternalServerError) {
		return invalid("%s; correct it and try it on the broker: %v", cannotRun, err)
	}
	return refuse(http.StatusServiceUnavailable, "cannot try the view's query now; send the statement again: %v", err)
}
