// Package freshness watches base tables, and compares what it sees with the
// fingerprints of views' buckets.
//
// A bucket is VALID while every segment that it was built from is still served
// unchanged. Segments added since do not spoil it: a plan reads them beside it.
// The state is computed anew from each inventory, so a false alarm clears with no
// work and a missed event heals at the next scan.
package freshness

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/internal/timerange"
)

// Inventory is a base table at one scan. It is not changed in place.
type Inventory struct {
	Table     *pinot.Table // nil if it does not exist
	Shape     catalog.Hash // of its schema and configs
	Sealed    []Segment
	Rows      int64 // in the sealed segments
	Consuming []string
	// Boundary is where a hybrid table's REALTIME half takes over. It is an empty
	// range unless brokers disagree.
	Boundary timerange.Range
	// Reloaded is when servers were last told, or had cause, to reload segments.
	Reloaded timerange.Instant
	// Edit says whether the servers have taken in the last edit of the schema and configs.
	Edit pinot.Edit

	content         catalog.Hash
	mostServers     int               // that any segment is assigned to
	placement       catalog.Hash      // of all the sealed segments
	forgottenBefore timerange.Instant // a time before which Reloaded may miss a reload
}

// Replicas is the most copies that a segment has or is meant to have. The table's config alone
// does not say: replica groups override it, and a dimension table is on every server.
func (inv *Inventory) Replicas() int { return max(inv.mostServers, inv.Table.Replicas()) }

// Streams reports whether the table has consuming segments.
func (inv *Inventory) Streams() bool { return len(inv.Consuming) > 0 }

// Segment is a sealed segment.
type Segment struct {
	pinot.Segment
	Hash catalog.Hash

	place catalog.Hash
}

// Names lists the names of segments.
func Names(segments []Segment) []string {
	names := make([]string, len(segments))
	for i := range segments {
		names[i] = segments[i].Name
	}
	return names
}

func hash(text string) catalog.Hash {
	sum := sha256.Sum256([]byte(text))
	return catalog.Hash(binary.BigEndian.Uint64(sum[:]))
}

func takeInventory(ctx context.Context, client *pinot.Client, cluster pinot.Cluster, name pinot.TableName) (*Inventory, error) {
	table, err := client.Table(ctx, name)
	if errors.Is(err, pinot.ErrNoTable) {
		return &Inventory{}, nil
	}
	if err != nil {
		return nil, err
	}
	inv := &Inventory{Table: table}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return inv.listSegments(ctx, client, cluster) })
	group.Go(func() error { return inv.findReloads(ctx, client, cluster) })
	group.Go(func() (err error) {
		inv.Edit, err = client.LastEdit(ctx, cluster, table)
		return err
	})
	if table.Hybrid() {
		group.Go(func() (err error) {
			inv.Boundary, err = Boundary(ctx, table, client.EachBroker(name)...)
			return err
		})
	}
	err = group.Wait()
	inv.content = inv.hashContent()
	inv.Shape = inv.hashShape()
	return inv, err
}

func (inv *Inventory) listSegments(ctx context.Context, client *pinot.Client, cluster pinot.Cluster) error {
	for _, config := range inv.Table.Configs {
		segments, err := client.Segments(ctx, cluster, inv.Table.Name, config.Type)
		if err != nil {
			return err
		}
		for _, s := range segments {
			inv.mostServers = max(inv.mostServers, len(s.Servers))
			if s.Consuming {
				inv.Consuming = append(inv.Consuming, s.Name)
				continue
			}
			content := hash(fmt.Sprintf("%s/%s/%s/%d", s.Type, s.Name, s.CRC, s.Rows))
			inv.Sealed = append(inv.Sealed, Segment{Segment: s, Hash: content, place: hashPlace(s)})
			inv.Rows += s.Rows
		}
	}
	inv.placement = placementOf(inv.Sealed)
	return nil
}

// Boundary asks brokers where a hybrid table's REALTIME half takes over, and gives
// the range that holds their answers.
func Boundary(ctx context.Context, table *pinot.Table, brokers ...*pinot.Client) (timerange.Range, error) {
	field, _ := table.Schema.Field(table.TimeColumn())
	column, err := timeexpr.ColumnOf(field)
	if err != nil {
		return timerange.Range{}, err
	}
	answers := timerange.Range{Start: timerange.Max, End: timerange.Min}
	failure := errors.New("no broker is known")
	for _, broker := range brokers {
		text, err := broker.TimeBoundary(ctx, table.Name)
		if err == nil && text == "" {
			_, err = broker.Query(ctx, pinot.EmptyQuery(table.Name)) // one that has no route has no boundary either
		}
		boundary := timerange.Min
		if last, ok := column.Instant(text); ok {
			boundary = column.Resolution().Step(last).End
		} else if text != "" {
			return timerange.Range{}, fmt.Errorf("cannot read the time boundary %q of %s", text, table.Name)
		}
		if err != nil {
			failure = err
			continue
		}
		answers = timerange.Range{Start: min(answers.Start, boundary), End: max(answers.End, boundary)}
	}
	if answers.Start > answers.End {
		return timerange.Range{}, failure
	}
	return answers, nil
}
