package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"

	"decant/internal/app"
	"decant/internal/local/localkafka"
	"decant/internal/verify/answers"
)

// linkedSpec describes a table with the columns id, link, kind and amount, whose rows can be changed.
type linkedSpec struct {
	// rows are loaded at first, with the ids from 0. Each has a link below links, and one of some kinds.
	rows, links, kinds int64
	// segmentRows makes the table a stream, which has upserts unless appendOnly is set.
	segmentRows int
	appendOnly  bool
	partitions  int32
	edit        func(schema, config object)
}

// linked is such a table, and the latest version of each of its rows.
type linked struct {
	*stream
	spec    linkedSpec
	random  *rand.Rand
	nextID  int64
	records int64
	latest  map[int64]object
}

func (c *cluster) newLinked(t testing.TB, random *rand.Rand, spec linkedSpec) *linked {
	t.Helper()
	l := &linked{stream: &stream{}, spec: spec, random: random, latest: map[int64]object{}}
	if spec.segmentRows > 0 {
		topic, err := localkafka.Start("events", max(spec.partitions, 1))
		must(t, err)
		t.Cleanup(topic.Close)
		l.topic = topic
	}
	l.table = c.newTable(t, tableSpec{dimensions: "id LONG, link LONG, kind STRING, amount LONG, version LONG, deleted BOOLEAN", edit: func(schema, config object) {
		if l.topic != nil {
			config["tableType"] = "REALTIME"
			config["segmentsConfig"].(object)["replicasPerPartition"] = "1"
			config["tableIndexConfig"] = object{"streamConfigs": l.topic.StreamConfigs(c.release, spec.segmentRows)}
		}
		if l.upserts() {
			schema["primaryKeyColumns"] = []string{"id"}
			config["routing"] = object{"instanceSelectorType": "strictReplicaGroup"}
			maps.Copy(config, c.upserts())
		}
		if spec.edit != nil {
			spec.edit(schema, config)
		}
	}})
	for left := spec.rows; left > 0; {
		rows := make([]object, min(left, 50_000))
		for i := range rows {
			rows[i] = l.newRow()
		}
		l.write(t, rows...)
		left -= int64(len(rows))
	}
	return l
}

func (l *linked) upserts() bool { return l.topic != nil && !l.spec.appendOnly }

func (l *linked) newRow() object {
	l.nextID++
	return l.rowWithID(l.nextID - 1)
}

// rowWithID spreads the rows that are loaded at first over three days.
func (l *linked) rowWithID(id int64) object {
	return object{
		"id": id, "link": l.random.Int64N(l.spec.links), "kind": fmt.Sprint("k", l.random.Int64N(l.spec.kinds)),
		"amount": l.random.Int64N(60), "deleted": false, "ts": day0 + id*3*day/l.spec.rows,
	}
}

// with is a row's latest version with some changes.
func (l *linked) with(id int64, changes object) object {
	row := maps.Clone(l.latest[id])
	if row == nil {
		row = l.rowWithID(id)
	}
	row["deleted"] = false
	maps.Copy(row, changes)
	return row
}

// write sends rows to the stream. An OFFLINE table is uploaded again whole, under the same name.
func (l *linked) write(t testing.TB, rows ...object) {
	t.Helper()
	for _, row := range rows {
		l.records++
		row["version"] = l.records
		l.latest[row["id"].(int64)] = row
	}
	if l.topic != nil {
		l.produce(t, rows...)
		return
	}
	l.push(t, "all", slices.DeleteFunc(slices.Collect(maps.Values(l.latest)), func(row object) bool { return row["deleted"] == true }))
}

// randomChange inserts, updates or deletes a row, as far as the table can.
func (l *linked) randomChange() object {
	id := l.random.Int64N(l.nextID)
	what := l.random.IntN(6)
	switch {
	case what == 0 || l.spec.appendOnly:
		return l.newRow()
	case what == 1:
		return l.with(id, object{"deleted": true})
	}
	column := []string{"link", "kind", "amount", "amount"}[what-2]
	return l.with(id, object{column: l.rowWithID(id)[column]})
}

// await waits until the broker has all that was written.
func (l *linked) await(t testing.TB) {
	t.Helper()
	var want int64
	for _, row := range l.latest {
		if row["deleted"] == false {
			want += row["version"].(int64)
		}
	}
	query := answers.Query{SQL: "SELECT SUM(version) FROM " + l.name, Options: "useMultistageEngine=true;timeoutMs=60000"}
	eventually(t, func() error {
		reply := l.ask(t, query)
		return unless(reply.Err() == nil && firstCount(reply) == want, "the versions in %s add up to %d, want %d (%v)", l.name, firstCount(reply), want, reply.Err())
	})
}

// commit has the stream seal its consuming segments, and does not wait for that.
func (l *linked) commit(t testing.TB) {
	t.Helper()
	send(t, http.MethodPost, l.controller+"/tables/"+l.name+"/forceCommit", l.header, nil) // one may be under way
}

// followed is a view that is compared with its query.
type followed struct {
	name, query string
	columns     string // to read from the view; all by default
}

func (d *decant) follow(t testing.TB, format string, args ...any) followed {
	t.Helper()
	query := fmt.Sprintf(format, args...)
	return followed{name: d.build(t, "AS %s", query), query: query}
}

// rowLines prints a reply's rows in a fixed order, with their columns by name, and their numbers whatever their types.
func rowLines(reply *answers.Reply) []string {
	lines := make([]string, len(reply.ResultTable.Rows))
	for i, row := range reply.ResultTable.Rows {
		cells := map[string]any{}
		for j, cell := range row {
			if number, ok := cell.(json.Number); ok {
				cell, _ = number.Float64()
			}
			cells[reply.ResultTable.DataSchema.ColumnNames[j]] = cell
		}
		lines[i] = fmt.Sprint(cells)
	}
	slices.Sort(lines)
	return lines
}

// awaitEqual waits, with no REFRESH, until each view has the rows that Pinot gives for its query. The inputs must be at rest.
func (d *decant) awaitEqual(t testing.TB, views ...followed) {
	t.Helper()
	for _, view := range views {
		afresh := d.ask(t, answers.Query{SQL: view.query, Options: "useMultistageEngine=true;timeoutMs=120000;maxRowsInJoin=10000000"})
		must(t, afresh.Err())
		want := rowLines(afresh)
		var compared int64 // the edition that was last found to differ
		var difference error
		eventually(t, func() error {
			probe := d.query(t, answers.Query{SQL: "SELECT * FROM " + view.name + " LIMIT 1"})
			if edition := editionOf(probe); probe.Err() == nil && difference != nil && edition == compared && edition != 0 {
				return difference
			}
			reply := d.query(t, answers.Query{SQL: "SELECT " + cmp.Or(view.columns, "*") + " FROM " + view.name + " LIMIT 10000000", Options: "timeoutMs=120000"})
			if reply.Err() != nil {
				return fmt.Errorf("%s: %w", view.query, reply.Err())
			}
			got := rowLines(reply)
			compared = editionOf(reply)
			difference = unless(slices.Equal(got, want), "%s\nview %s has %d rows, want %d\nextra: %q\nmissing: %q",
				view.query, view.name, len(got), len(want), fewOutside(got, want), fewOutside(want, got))
			return difference
		})
	}
}

// editionOf tells the editions of a view apart, by a reply that has read one.
func editionOf(reply *answers.Reply) int64 {
	var body struct{ MaterializedView struct{ LastRefreshMs int64 } }
	_ = json.Unmarshal(reply.Body, &body) // an error has none
	return body.MaterializedView.LastRefreshMs
}

// fewOutside gives some of the lines that another sorted list lacks.
func fewOutside(lines, others []string) (outside []string) {
	for _, line := range lines {
		if _, found := slices.BinarySearch(others, line); !found && len(outside) < 5 {
			outside = append(outside, line)
		}
	}
	return outside
}

// upkeepLog counts how Decant has brought each view up to date.
type upkeepLog struct {
	slog.Handler
	mu      sync.Mutex
	rebuilt map[string]int
}

func (l *upkeepLog) attach(config *app.Config) {
	l.Handler = config.Log.Handler()
	l.rebuilt = map[string]int{}
	config.Log = slog.New(l)
}

func (*upkeepLog) Enabled(context.Context, slog.Level) bool { return true }

func (l *upkeepLog) Handle(ctx context.Context, record slog.Record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	record.Attrs(func(attr slog.Attr) bool {
		if attr.Key == "view" && record.Message == "built a bucket" {
			l.rebuilt[attr.Value.String()]++
		}
		return true
	})
	if record.Level < slog.LevelInfo && record.Message != "cannot patch the view yet" {
		return nil
	}
	return l.Handler.Handle(ctx, record)
}

// take gives how many of a view's buckets were built since the last call.
func (l *upkeepLog) take(view string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer delete(l.rebuilt, view)
	return l.rebuilt[view]
}
