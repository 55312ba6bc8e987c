package ddl

import (
	"context"
	"errors"
	"time"

	"decant/catalog"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// compile gathers what package define needs to know, and checks that the view which it
// makes is one that this cluster can hold.
func (x *Executor) compile(ctx context.Context, s *sql.CreateView, name pinot.TableName, inputs []define.Input) (*define.Compiled, error) {
	cluster, err := x.Monitor.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	target, err := x.describeTarget(ctx, cluster, name, inputs)
	if err != nil {
		return nil, err
	}
	probes := define.Probes{Client: x.Client, Prepare: x.prepareStorage}
	s, warnings, err := define.Translate(s, inputs, target.Views)
	if err != nil {
		return nil, err
	}
	compiled, err := define.Compile(ctx, s, target, probes)
	if err != nil {
		return nil, err
	}
	compiled.Warnings = append(compiled.Warnings, warnings...)
	if err := probes.CheckRuns(ctx, compiled.View, target); err != nil || s.Plain {
		return compiled, err
	}
	if err := x.Rights.CheckExposure(ctx, define.InputNames(inputs)); err != nil {
		return nil, err
	}
	if err := x.checkBucketOutlasted(ctx, compiled.View); err != nil {
		return nil, err
	}
	return compiled, probes.CheckBucketCount(ctx, cluster, compiled.View)
}

// describeTarget waits until the brokers know a new view's tables, and describes the first.
func (x *Executor) describeTarget(ctx context.Context, cluster pinot.Cluster, name pinot.TableName, inputs []define.Input) (define.Target, error) {
	target := define.Target{Name: name, Inputs: inputs, Views: x.Catalog.Snapshot(), Catalog: x.Catalog.ID(), Now: timerange.At(x.Now())}
	draft := &catalog.View{Name: name, WholeInputs: define.InputNames(inputs)}
	if err := target.Views.CheckCycle(draft); err != nil {
		return target, invalid("%v", err)
	}
	old := target.Views.Object(name)
	if old != nil {
		target.Replaced = old.View
	}
	if old != nil && (len(old.Sinks) > 0 || len(target.Views.Readers(old)) > 0) {
		target.Relied = old.Columns
	}
	tables := target.Views.BaseTables(&catalog.Entry{View: draft})
	base, err := x.Client.Table(ctx, tables[0])
	if err != nil {
		return target, err
	}
	target.Base = base
	for _, table := range tables {
		if err := x.awaitRoute(ctx, table); err != nil {
			return target, err
		}
	}
	target.Settings, err = x.probeSettings(ctx, cluster, base)
	return target, err
}

// probeSettings asks the brokers for their settings. That takes rows, so for an empty table
// it borrows another's, and in an empty cluster it assumes Pinot's defaults.
func (x *Executor) probeSettings(ctx context.Context, cluster pinot.Cluster, base *pinot.Table) (*pinot.Settings, error) {
	settings, err := x.Client.ProbeSettings(ctx, cluster, base)
	if !errors.Is(err, pinot.ErrNoData) {
		return settings, err
	}
	names, err := x.Client.Tables(ctx, base.Name.Database())
	if err != nil {
		return nil, err
	}
	const mostTried = 20
	for _, name := range names[:min(len(names), mostTried)] {
		other, err := x.Client.Table(ctx, name)
		if err != nil || other.Configs[0].Tenants.Broker != base.Configs[0].Tenants.Broker {
			continue
		}
		settings, err := x.Client.ProbeSettings(ctx, cluster, other)
		if err == nil {
			return settings, nil
		}
	}
	return &pinot.Settings{Release: cluster.Release, HLLSize: 8}, nil
}

// prepareStorage lets Pinot type a query on a view that may not have been built yet.
func (x *Executor) prepareStorage(ctx context.Context, view *catalog.View) error {
	if err := x.awaitRoute(ctx, view.Storage.Table); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := x.Refresher.Storage.Seed(ctx, view); err != nil {
		return refusal.Unavailable.Errorf("%v", err)
	}
	return nil
}

// awaitRoute waits for the brokers to learn of a table that has just been created.
func (x *Executor) awaitRoute(ctx context.Context, table pinot.TableName) error {
	patience := time.After(time.Minute)
	for {
		_, err := x.Client.Query(ctx, pinot.EmptyQuery(table))
		if !pinot.HasCode(err, pinot.CodeNoRoute) && !pinot.HasCode(err, pinot.CodeNoTable) {
			return nil // The probes report any other failure.
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-patience:
			return refusal.Unavailable.Errorf("no broker serves table %s; check its broker tenant: %v", table, err)
		}
	}
}
