package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"decant/catalog/kv"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// The ways in which a new sink can be refused.
var (
	ErrSinkExists  = errors.New("the sink exists")
	ErrTargetTaken = errors.New("another sink writes there")
)

// Sink is a place outside Pinot that is kept equal to a view. It is stored in its
// view's record, and so ends with it.
type Sink struct {
	ID      ID                `json:"id"`
	Name    string            `json:"name"`
	Created timerange.Instant `json:"created"`

	// A sink has Brokers and a Topic, the clean, absolute Path of a folder, or a Catalog.
	Brokers []string `json:"brokers,omitempty"`
	Topic   string   `json:"topic,omitempty"`
	Path    string   `json:"path,omitempty"`
	// Iceberg says that the target is an Iceberg table: in the Path, or else the Table of a REST Catalog.
	Iceberg   bool   `json:"iceberg,omitempty"`
	Catalog   string `json:"catalog,omitempty"`
	Warehouse string `json:"warehouse,omitempty"`
	Table     string `json:"table,omitempty"`
	// DecimalScale is how many of a BIG_DECIMAL's digits follow the point there, if the user said.
	DecimalScale *int `json:"decimalScale,omitempty"`
	// Key names the columns that key a topic's records, if the user chose them.
	Key []string `json:"key,omitempty"`
}

// DecimalDigits is the most digits that Iceberg allows a decimal.
const DecimalDigits = 38

// Scale is the DecimalScale, or its default, which leaves room for any LONG.
func (s Sink) Scale() int {
	if s.DecimalScale == nil {
		return 18
	}
	return *s.DecimalScale
}

// Collides reports whether two sinks share a topic or a table, or one's folder holds the other's.
func (s Sink) Collides(other Sink) bool {
	if s.Catalog != "" || other.Catalog != "" {
		return s.Catalog == other.Catalog && s.Warehouse == other.Warehouse && strings.EqualFold(s.Table, other.Table)
	}
	if s.Path == "" || other.Path == "" {
		return s.Topic == other.Topic && slices.ContainsFunc(s.Brokers, func(broker string) bool { return slices.Contains(other.Brokers, broker) })
	}
	a := s.Path + string(filepath.Separator)
	b := other.Path + string(filepath.Separator)
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}

// Sinks yields every sink with its view.
func (s *Snapshot) Sinks() iter.Seq2[Sink, *Entry] {
	return func(yield func(Sink, *Entry) bool) {
		for _, view := range slices.Concat(s.Views, s.Tables) {
			for _, sink := range view.Sinks {
				if view.Replaces == "" && !yield(sink, view) {
					return
				}
			}
		}
	}
}

// SinkNamed finds a sink by name, in any letter case. The view is nil if there is none.
func (s *Snapshot) SinkNamed(name string) (Sink, *Entry) {
	for sink, view := range s.Sinks() {
		if strings.EqualFold(sink.Name, name) {
			return sink, view
		}
	}
	return Sink{}, nil
}

// ViewOf gives the view that a sink reads, or nil if the sink has ended.
func (s *Snapshot) ViewOf(id ID) *Entry {
	for sink, view := range s.Sinks() {
		if sink.ID == id {
			return view
		}
	}
	return nil
}

// has reports whether there is a view or a sink with that id.
func (s *Snapshot) has(id ID) bool { return s.View(id) != nil || s.ViewOf(id) != nil }

// Admits says why a sink cannot be added, or gives nil.
func (s *Snapshot) Admits(sink Sink) error {
	_, view := s.SinkNamed(sink.Name)
	if view != nil {
		return ErrSinkExists
	}
	for other := range s.Sinks() {
		if other.Collides(sink) {
			return ErrTargetTaken
		}
	}
	return nil
}

// AddSink gives a view a sink.
func (c *Catalog) AddSink(ctx context.Context, view ID, sink Sink) error {
	return c.Alter(ctx, view, func(v *View) error {
		v.Sinks = append(slices.Clone(v.Sinks), sink)
		return c.Snapshot().Admits(sink) // the snapshot that the change is made to
	})
}

// TableEntry stands for a table where a sink needs a view. It has no name among the views, and stores nothing.
func TableEntry(table pinot.TableName) *Entry {
	return &Entry{View: &View{Name: table, Base: table, WholeInputs: []pinot.TableName{table}, Plain: true, StandsForTable: true}}
}

// AddTableSink gives a table a sink, in a record of its own.
func (c *Catalog) AddTableSink(ctx context.Context, table pinot.TableName, sink Sink) error {
	entry := TableEntry(table)
	entry.ID = NewID()
	entry.Created = sink.Created
	entry.Sinks = []Sink{sink}
	return c.change(ctx, entry.ID, func(s *Snapshot) (*Entry, []kv.Write, error) {
		return entry, []kv.Write{put(viewKey(entry.ID), entry.View)}, s.Admits(sink)
	})
}

// DropSink takes a sink from a view or a table.
func (c *Catalog) DropSink(ctx context.Context, view, id ID) error {
	entry := c.Snapshot().View(view)
	if entry != nil && entry.StandsForTable {
		return c.Drop(ctx, view)
	}
	return c.Alter(ctx, view, func(v *View) error {
		v.Sinks = slices.DeleteFunc(slices.Clone(v.Sinks), func(sink Sink) bool { return sink.ID == id })
		return nil
	})
}

// SinkReport is how a sink stands, as the instance that runs it tells the others.
type SinkReport struct {
	At timerange.Instant `json:"at"`
	// Synced is a time before which every change has been written.
	Synced timerange.Instant `json:"synced"`
	// CaughtUp says that the snapshot has been written.
	CaughtUp bool   `json:"caughtUp,omitempty"`
	Error    string `json:"error,omitempty"`
}

func reportKey(id ID) string { return "reports/" + string(id) }

// ReportSink stores a report. That is no change to the catalog, which is not read again for it.
func (c *Catalog) ReportSink(ctx context.Context, id ID, report SinkReport) error {
	value, _ := json.Marshal(report) // it holds nothing that fails
	_, err := c.store.Commit(ctx, kv.Write{Key: reportKey(id), Value: value, Expect: kv.Any})
	return err
}

// SinkReport reads a sink's last report, which is zero if there is none.
func (c *Catalog) SinkReport(ctx context.Context, id ID) (report SinkReport, err error) {
	entry, err := c.store.Get(ctx, reportKey(id))
	if err != nil || entry.Version == kv.Absent {
		return report, err
	}
	if err := json.Unmarshal(entry.Value, &report); err != nil {
		return report, fmt.Errorf("catalog record %s is damaged: %w", entry.Key, err)
	}
	return report, nil
}

// ForgetSink removes the records that a sink which has ended leaves.
func (c *Catalog) ForgetSink(ctx context.Context, id ID) error {
	_, err := c.store.Commit(ctx, remove(reportKey(id)), remove(leaseKey(id)), remove(readKey(id)))
	return err
}

// ReadsEdition reports whether the sink copies a view's editions. If not, it reads the view
// beside its base table, which needs keys that tell the rows apart and a target that takes single rows.
func (s Sink) ReadsEdition(view *View) bool {
	return s.Topic == "" || !view.ShowsGroups() || view.Projection || view.Policy.Retention > 0
}
