package sink

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"decant/catalog"
	"decant/internal/access/rights"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sink/allow"
	"decant/internal/sink/feed"
	"decant/internal/sink/iceberg"
	"decant/internal/sink/kafka"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Run makes the Manager a ddl.Extension.
func (m *Manager) Run(ctx context.Context, request statement.Request, parsed sql.Statement) (*statement.Result, error) {
	var change func() (*statement.Result, error)
	switch s := parsed.(type) {
	case *sql.ShowSinks:
		return m.show(ctx, request.Caller)
	case *sql.CreateSink:
		change = func() (*statement.Result, error) { return m.create(ctx, request, s) }
	case *sql.DropSink:
		change = func() (*statement.Result, error) { return m.drop(ctx, request, s) }
	default:
		return nil, nil
	}
	if request.ReadOnly {
		return nil, refusal.Invalid.Errorf("this statement changes something; send it with POST")
	}
	return change()
}

func outcome(request statement.Request, operation, format string, args ...any) *statement.Result {
	message := fmt.Sprintf(format, args...)
	return &statement.Result{
		Columns: []string{"message"}, Rows: [][]pinot.Value{{pinot.Text(message)}},
		Reply: statement.Reply{Operation: operation, Message: message, DryRun: &request.DryRun},
	}
}

func (m *Manager) create(ctx context.Context, request statement.Request, s *sql.CreateSink) (*statement.Result, error) {
	const operation = "CREATE_SINK"
	name, err := pinot.ResolveName(s.View, request.Database)
	if err != nil {
		return nil, refusal.Invalid.Errorf("%v", err)
	}
	view, layout, err := m.findSource(ctx, m.Rights.Of(request.Caller), name)
	if err != nil {
		return nil, err
	}
	sink, err := m.define(s)
	if err == nil {
		_, err = layout.KeyedBy(sink.Key)
	}
	if errors.Is(err, allow.ErrDenied) {
		return nil, refusal.Forbidden.Errorf("%v", err)
	} else if err != nil {
		return nil, refusal.Invalid.Errorf("%v", err)
	}
	if err := m.checkKeepsHistory(ctx, sink, view); err != nil {
		return nil, err
	}
	switch {
	case request.DryRun:
		err = m.Catalog.Snapshot().Admits(sink)
	case view.StandsForTable:
		err = m.Catalog.AddTableSink(ctx, view.Name, sink)
	default:
		err = m.Catalog.AddSink(ctx, view.ID, sink)
	}
	switch {
	case errors.Is(err, catalog.ErrSinkExists) && s.IfNotExists:
		return outcome(request, operation, "Sink %s already exists; nothing was created.", sink.Name), nil
	case errors.Is(err, catalog.ErrSinkExists):
		return nil, refusal.Conflict.Errorf("sink %s already exists; drop it first, or choose another name", sink.Name)
	case errors.Is(err, catalog.ErrTargetTaken):
		return nil, refusal.Conflict.Errorf("another sink writes to %s; give each sink a topic, a folder or a table of its own", describe(sink))
	case err != nil:
		return nil, err
	case request.DryRun:
		return outcome(request, operation, "Would create sink %s.", sink.Name), nil
	}
	result := outcome(request, operation, "Created sink %s. SHOW SINKS tells how far it has got.", sink.Name)
	result.Created = true
	return result, nil
}

// checkKeepsHistory refuses a lake for a view whose buckets lose rows before their time has ended.
func (m *Manager) checkKeepsHistory(ctx context.Context, sink catalog.Sink, view *catalog.Entry) error {
	if !sink.Iceberg || view.Time == nil {
		return nil
	}
	kept, limited, err := m.Client.KeepsRowsFor(ctx, view.Base)
	if err != nil || !limited {
		return err
	}
	if float64(kept) < view.Bucket.Step(timerange.At(m.Now())).Length() {
		return refusal.Invalid.Errorf("table %s keeps its rows for less than a bucket of %v, so the lake would lose them too; "+
			"give the sink a view with a shorter step of time", view.Base, view.Bucket)
	}
	return nil
}

// findSource gives the view or the table that a new sink names, if the caller may publish it.
func (m *Manager) findSource(ctx context.Context, caller rights.Caller, name pinot.TableName) (*catalog.Entry, *feed.Layout, error) {
	view, layout, err := m.findTable(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	if view == nil {
		view, err = caller.Find(ctx, name)
		if err != nil {
			return nil, nil, err
		}
		layout = feed.OfView(view.AsShown())
	}
	if err := caller.MayPublishView(ctx, view); err != nil {
		return nil, nil, err
	}
	return view, layout, caller.MayChange(ctx, pinot.MayCreate, view.Name)
}

// findTable gives nil unless the name is a table's, and no view's.
func (m *Manager) findTable(ctx context.Context, name pinot.TableName) (*catalog.Entry, *feed.Layout, error) {
	if m.Catalog.Snapshot().Object(name) != nil {
		return nil, nil, nil
	}
	_, half := name.SplitType()
	switch {
	case catalog.NamesStorage(string(name)):
		return nil, nil, refusal.Forbidden.Errorf("a sink cannot read a view's storage; name the view")
	case half != "":
		return nil, nil, refusal.Invalid.Errorf("a sink reads a whole table; leave out _%s", half)
	}
	found, err := m.Client.FindTable(ctx, name)
	if err != nil || found == "" {
		return nil, nil, err
	}
	table, err := m.Client.Table(ctx, found)
	if err != nil {
		return nil, nil, err
	}
	return catalog.TableEntry(found), feed.OfTable(table), nil
}

var sinkName = regexp.MustCompile(`^[\w-]{1,120}$`)

func (m *Manager) define(s *sql.CreateSink) (catalog.Sink, error) {
	sink := catalog.Sink{ID: catalog.NewID(), Name: s.Name.Text, Created: timerange.At(m.Now()), Topic: s.Topic, Path: s.Path}
	if !sinkName.MatchString(sink.Name) {
		return sink, fmt.Errorf("%q cannot name a sink; use letters, digits, _ and -", sink.Name)
	}
	for _, column := range s.Key {
		sink.Key = append(sink.Key, column.Text)
	}
	if filepath.IsAbs(s.Path) {
		sink.Path = filepath.Clean(s.Path)
	}
	if s.Iceberg {
		if err := defineIceberg(&sink, s); err != nil {
			return sink, err
		}
	}
	if s.Topic != "" {
		for address := range strings.SplitSeq(s.Brokers, ",") {
			broker, err := kafka.ParseBroker(address)
			if err != nil {
				return sink, err
			}
			sink.Brokers = append(sink.Brokers, broker)
		}
	}
	return sink, m.Targets.check(sink)
}

func defineIceberg(sink *catalog.Sink, s *sql.CreateSink) error {
	sink.Iceberg = true
	sink.Table = s.Table
	sink.Warehouse = s.Warehouse
	if s.Catalog != "" {
		address, err := iceberg.ParseURL(s.Catalog)
		if err != nil {
			return fmt.Errorf("CATALOG: %w", err)
		}
		sink.Catalog = address.String()
	}
	if s.DecimalScale != "" {
		scale, err := strconv.Atoi(s.DecimalScale)
		if err != nil || scale < 0 || scale > catalog.DecimalDigits {
			return fmt.Errorf("DECIMAL_SCALE must be a whole number from 0 to %d", catalog.DecimalDigits)
		}
		sink.DecimalScale = &scale
	}
	return nil
}

func (m *Manager) drop(ctx context.Context, request statement.Request, s *sql.DropSink) (*statement.Result, error) {
	const operation = "DROP_SINK"
	sink, view := m.Catalog.Snapshot().SinkNamed(s.Name.Text)
	switch {
	case view == nil && s.IfExists:
		return outcome(request, operation, "Sink %s does not exist; nothing was dropped.", s.Name.Text), nil
	case view == nil:
		return nil, refusal.NotFound.Errorf("sink %s does not exist", s.Name.Text)
	}
	caller := m.Rights.Of(request.Caller)
	if err := caller.MaySeeView(ctx, view); err != nil {
		return nil, err
	}
	if err := caller.MayChange(ctx, pinot.MayDelete, view.Name); err != nil {
		return nil, err
	}
	if request.DryRun {
		return outcome(request, operation, "Would drop sink %s.", sink.Name), nil
	}
	if err := m.Catalog.DropSink(ctx, view.ID, sink.ID); err != nil {
		return nil, err
	}
	r := m.runner(sink.ID)
	if r != nil {
		r.stop()
		select {
		case <-r.ended:
		case <-ctx.Done():
		}
	}
	return outcome(request, operation, "Dropped sink %s. What it wrote stays in %s.", sink.Name, describe(sink)), nil
}

func describe(sink catalog.Sink) string {
	switch {
	case sink.Catalog != "":
		return "Iceberg table " + sink.Table + " of " + sink.Catalog
	case sink.Iceberg:
		return "Iceberg table " + sink.Path
	case sink.Path != "":
		return "folder " + sink.Path
	}
	return "topic " + sink.Topic
}
