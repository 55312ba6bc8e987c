package build

import (
	"context"
	"maps"
	"strconv"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// Track is what one pass knows of a view that can be patched. Its cursor is taken before any row is
// read, and whatever comes after that is a change for the next patch.
type Track struct {
	Cursor *catalog.Cursor

	plan     *PatchPlan
	status   *freshness.Status
	settings *pinot.Settings
	bounds   []clockBound
}

// Track takes a cursor in the inputs of a view that stores rows. It gives nil if the view is not to be patched.
func (b *Builder) Track(ctx context.Context, status *freshness.Status) (*Track, error) {
	snapshot := status.Inputs.Snapshot
	settings, err := b.monitor.Settings(ctx, snapshot.InputTables(status.View))
	if err != nil {
		return nil, pinot.Unsettled("the brokers' settings are not known: %v", err)
	}
	counts := map[pinot.TableName]freshness.Counts{}
	from := PatchInputs{Snapshot: snapshot, Tables: status.Tables(), Counts: counts, Release: settings.Release, Monitor: b.monitor}
	plan, why := PlanPatches(status.View, from)
	if why != nil {
		return nil, nil //nolint:nilerr // EXPLAIN CREATE gives the reason
	}
	if status.ReadsClock {
		from.bounds, err = b.readClock(ctx, status.View, plan.clockTests, settings.Zone)
		if from.bounds == nil {
			return nil, err
		}
	}
	for _, table := range from.Tables {
		if !table.Streams() {
			continue
		}
		found, err := countServed(ctx, b.client.LoneQuery(table.Table.Name), b.queryOptions().With(pinot.OptionMultiStage, "false"), table)
		if err != nil {
			return nil, err
		}
		maps.Copy(counts, found)
	}
	plan, err = PlanPatches(status.View, from) // now with the tables' true sizes, and the time
	// A view that reads the clock is looked at all the time, and only a patch can then write nothing.
	if err != nil || plan.rows() < LeastPatchedRows && !status.ReadsClock {
		return nil, err
	}
	for _, table := range from.Tables {
		if err := b.loads.awaitKeys(ctx, table); err != nil {
			return nil, err
		}
	}
	track := &Track{Cursor: status.Cursor(counts), plan: plan, status: status, settings: settings, bounds: from.bounds}
	for _, bound := range from.bounds {
		track.Cursor.Clock = append(track.Cursor.Clock, bound.at)
	}
	return track, nil
}

// Position is how far the inputs had got at the cursor.
func (t *Track) Position() catalog.Position {
	return catalog.Position{Content: t.status.Content(), Records: t.Cursor.Records()}
}

// On is the builder for a pass that has a track, which may be nil. Its builds let the streams go on.
func (b *Builder) On(track *Track) *Builder {
	on := *b
	on.track = track
	return &on
}

// onOneReplica keeps all of a pass's queries to the same copy of each table, as that is right now.
func onOneReplica(options pinot.Options) pinot.Options {
	options = options.With("useFixedReplica", "true")
	options["upsertViewFreshnessMs"] = "0"
	return options
}

// withAllVersions also has a query read the records that an upsert has superseded.
func withAllVersions(options pinot.Options) pinot.Options {
	return onOneReplica(options).With("skipUpsert", "true")
}

// countServed finds the segments with a record that a broker reads. It counts the records of those that
// are consuming, and gives one for any other. Several tables need the multi-stage engine.
func countServed(ctx context.Context, broker *pinot.Session, options pinot.Options, tables ...*freshness.Inventory) (map[pinot.TableName]freshness.Counts, error) {
	all := &sql.SetOperation{Op: sql.Union, All: true}
	counts := map[pinot.TableName]freshness.Counts{}
	for i, table := range tables {
		counts[table.Table.Name] = freshness.Counts{}
		all.Operands = append(all.Operands, &sql.Select{
			Items: []sql.SelectItem{{Expr: pinot.SegmentName}, {Expr: sql.Fn("COUNT", &sql.Star{})}, {Expr: sql.Int(int64(i))}},
			From:  table.Table.Name.Source(), Where: sql.Apply(sql.Or, pinot.FirstRows, pinot.InSegments(table.Consuming)),
			GroupBy: []sql.Expr{pinot.SegmentName},
		})
	}
	query := &sql.Select{Set: all}
	if len(tables) == 1 {
		query = all.Operands[0]
		query.Items = query.Items[:2]
		query.Limit = new(2*(len(tables[0].Sealed)+len(tables[0].Consuming)) + 100)
	}
	options = withAllVersions(options).With(pinot.OptionNullHandling, "false")
	rows, err := broker.Select(ctx, pinot.Query{Table: tables[0].Table.Name, SQL: query.String(), Options: options})
	if err != nil {
		return nil, pinot.Unsettled("cannot count the records of %s: %v", tables[0].Table.Name, err)
	}
	for _, row := range rows {
		table := tables[0]
		if len(tables) > 1 {
			table = tables[row[2].Int()]
		}
		counts[table.Table.Name][row[0].Text()] = row[1].Int()
	}
	return counts, nil
}

// witness shows that a broker serves all that a cursor covers, and nothing that Pinot has dropped.
type witness struct {
	track  *Track
	source *source
	tables []*freshness.Inventory
	// served has all the segments that were read at any look.
	served map[pinot.TableName]freshness.Counts
}

func newWitness(track *Track, from *source, tables ...*freshness.Inventory) *witness {
	w := &witness{track: track, source: from, tables: tables, served: map[pinot.TableName]freshness.Counts{}}
	for _, table := range tables {
		w.served[table.Table.Name] = freshness.Counts{}
	}
	return w
}

// look fails unless one engine reads all that the cursor covers now.
func (w *witness) look(ctx context.Context, multiStage bool) error {
	options := w.source.options.With(pinot.OptionMultiStage, strconv.FormatBool(multiStage))
	for first := 0; first < len(w.tables); {
		tables := w.tables[first : first+1]
		if multiStage {
			tables = w.tables
		}
		counts, err := countServed(ctx, w.source.broker, options, tables...)
		w.source.noteRead()
		if err != nil {
			return err
		}
		for _, table := range tables {
			if err := w.note(table, counts[table.Table.Name]); err != nil {
				return err
			}
		}
		first += len(tables)
	}
	return nil
}

func (w *witness) note(table *freshness.Inventory, counts freshness.Counts) error {
	name := table.Table.Name
	maps.Copy(w.served[name], counts)
	for _, segment := range table.Sealed {
		if segment.Rows > 0 && counts[segment.Name] == 0 {
			return pinot.Unsettled("the broker does not read segment %s", segment.Name)
		}
		if counts[segment.Name] > 1 { // with a consistencyMode, until a commit is over
			return pinot.Unsettled("the broker reads two copies of segment %s", segment.Name)
		}
	}
	for segment, consumed := range w.track.Cursor.Tables[name].Consumed {
		if counts[segment] < consumed {
			return pinot.Unsettled("the broker reads %d of the %d records of segment %s", counts[segment], consumed, segment)
		}
	}
	return nil
}

// checkContinued comes last. It fails if some of the tables have changed by more than their streams' progress.
func (w *witness) checkContinued(ctx context.Context, monitor *freshness.Monitor, tables ...*freshness.Inventory) error {
	for _, table := range tables {
		name := table.Table.Name
		later, err := monitor.CheckAfter(ctx, name, w.source.lastRead)
		if err != nil {
			return pinot.Unsettled("cannot check %s after it was read: %v", name, err)
		}
		if later.Inventory != table && !table.Continues(later.Inventory) {
			return pinot.Unsettled("%s changed while it was read", name)
		}
		for segment := range w.served[name] {
			if !later.Inventory.Lists(segment) {
				return pinot.Unsettled("the broker still reads segment %s, which is not listed", segment)
			}
		}
	}
	return nil
}
