package sink

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// State says in a word how a sink stands.
type State string

// The states.
const (
	Starting State = "STARTING"
	Running  State = "RUNNING"
	Failing  State = "FAILING"
)

// Status is how a sink stands, on whichever instance it runs.
type Status struct {
	Name   string          `json:"name"`
	Source pinot.TableName `json:"source"`
	Target string          `json:"target"`
	State  State           `json:"state"`
	// Lag is the age of the oldest change that may not have been written.
	Lag   timerange.Span `json:"lagMs"`
	Error string         `json:"error,omitempty"`
}

// Statuses gives those of the sinks of some views and tables, in name order.
func (m *Manager) Statuses(ctx context.Context, sources []*catalog.Entry) []Status {
	statuses := []Status{}
	for _, sink := range sinksOf(sources) {
		statuses = append(statuses, m.status(ctx, sink))
	}
	return statuses
}

// status asks the catalog unless this instance runs the sink.
func (m *Manager) status(ctx context.Context, sink named) Status {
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
	s := Status{
		Name: sink.Name, Source: sink.view, Target: describe(sink.Sink), State: Starting,
		Lag: timerange.Span(max(timerange.At(now)-report.Synced, 0)), Error: report.Error,
	}
	if sink.Topic != "" {
		s.Target += " on " + strings.Join(sink.Brokers, ",")
	}
	if report.Error != "" {
		s.State = Failing
	} else if report.CaughtUp {
		s.State = Running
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
	return sinksOf(append(views, tables...)), err
}

func sinksOf(sources []*catalog.Entry) (sinks []named) {
	for _, source := range sources {
		for _, sink := range source.Sinks {
			sinks = append(sinks, named{sink, source.Name})
		}
	}
	slices.SortFunc(sinks, func(a, b named) int { return strings.Compare(a.Name, b.Name) })
	return sinks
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
		status := m.status(ctx, sink)
		result.Reply.TableNames = append(result.Reply.TableNames, sink.Name)
		result.Rows = append(result.Rows, []pinot.Value{
			pinot.Text(status.Name), pinot.Text(string(status.Source)), pinot.Text(status.Target),
			pinot.Text(string(status.State)), pinot.Whole(int64(status.Lag)), pinot.Text(status.Error),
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
