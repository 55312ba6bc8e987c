package sink

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// state says in a word how a sink stands.
type state string

const (
	stateStarting state = "STARTING"
	stateRunning  state = "RUNNING"
	stateFailing  state = "FAILING"
)

// status is how a sink stands, on whichever instance it runs.
type status struct {
	state state
	// lag is the age of the oldest change that may not have been written.
	lag     time.Duration
	problem string
}

// status asks the catalog unless this instance runs the sink.
func (m *Manager) status(ctx context.Context, sink catalog.Sink) status {
	now := m.Now()
	report := catalog.SinkReport{Synced: timerange.At(now)}
	holding := false
	r := m.runner(sink.ID)
	if r != nil {
		report, holding = r.current()
	}
	if !holding && m.LeasePatience > 0 {
		theirs, err := m.Catalog.SinkReport(ctx, sink.ID)
		switch {
		case err != nil:
			report.Error = "cannot read the catalog: " + err.Error()
		case theirs.At == 0:
		case now.Sub(theirs.At.Time()) < m.LeasePatience:
			report = theirs
		default:
			report.Synced = theirs.Synced
			report.Error = cmp.Or(report.Error, "no instance has run the sink since "+theirs.At.String())
		}
	}
	s := status{state: stateStarting, lag: max(now.Sub(report.Synced.Time()), 0), problem: report.Error}
	if report.Error != "" {
		s.state = stateFailing
	} else if report.CaughtUp {
		s.state = stateRunning
	}
	return s
}

// named is a sink with the name of its view.
type named struct {
	catalog.Sink
	view pinot.TableName
}

// visible lists, in name order, the sinks of the views and tables that the caller may see.
func (m *Manager) visible(ctx context.Context, caller pinot.Identity) ([]named, error) {
	views, err := m.Rights.Of(caller).Views(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := m.Rights.Of(caller).Visible(ctx, m.Catalog.Snapshot().Tables)
	views = append(views, tables...)
	var sinks []named
	for sink, view := range m.Catalog.Snapshot().Sinks() {
		if slices.ContainsFunc(views, func(seen *catalog.Entry) bool { return seen.ID == view.ID }) {
			sinks = append(sinks, named{sink, view.Name})
		}
	}
	slices.SortFunc(sinks, func(a, b named) int { return strings.Compare(a.Name, b.Name) })
	return sinks, err
}

func (m *Manager) show(ctx context.Context, caller pinot.Identity) (*statement.Result, error) {
	sinks, err := m.visible(ctx, caller)
	if err != nil {
		return nil, err
	}
	result := &statement.Result{
		Columns: []string{"name", "view", "target", "state", "lagMs", "error"},
		Reply:   statement.Reply{Operation: "SHOW_SINKS", Message: "Listed the sinks.", TableNames: []string{}},
	}
	for _, sink := range sinks {
		status := m.status(ctx, sink.Sink)
		target := describe(sink.Sink)
		if sink.Topic != "" {
			target += " on " + strings.Join(sink.Brokers, ",")
		}
		result.Reply.TableNames = append(result.Reply.TableNames, sink.Name)
		result.Rows = append(result.Rows, []pinot.Value{
			pinot.Text(sink.Name), pinot.Text(string(sink.view)), pinot.Text(target),
			pinot.Text(string(status.state)), pinot.Whole(status.lag.Milliseconds()), pinot.Text(status.problem),
		})
	}
	return result, nil
}

// Export gives the statements that create the sinks which the caller may see.
func (m *Manager) Export(ctx context.Context, caller pinot.Identity) ([]string, error) {
	sinks, err := m.visible(ctx, caller)
	var statements []string
	for _, sink := range sinks {
		statements = append(statements, Statement(sink.Sink, sink.view))
	}
	return statements, err
}

// Statement is the CREATE statement that makes a sink of a view.
func Statement(sink catalog.Sink, view pinot.TableName) string {
	create := &sql.CreateSink{
		Name: sql.Name(sink.Name), View: sql.TableName{Name: sql.Name(view.Bare())},
		Brokers: strings.Join(sink.Brokers, ","), Topic: sink.Topic, Path: sink.Path,
		Iceberg: sink.Iceberg, Catalog: sink.Catalog, Table: sink.Table, Warehouse: sink.Warehouse,
	}
	if sink.DecimalScale != nil {
		create.DecimalScale = strconv.Itoa(*sink.DecimalScale)
	}
	for _, column := range sink.Key {
		create.Key = append(create.Key, sql.Name(column))
	}
	database := view.Database()
	if database != "" {
		create.View.Database = sql.Name(database)
	}
	return create.String() + ";"
}

// Health sums up a view's sinks: how many fail, and the longest lag.
func (m *Manager) Health(view *catalog.View) (failing int, lag time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, sink := range view.Sinks {
		status := m.status(ctx, sink)
		lag = max(lag, status.lag)
		if status.state == stateFailing {
			failing++
		}
	}
	return failing, lag
}
