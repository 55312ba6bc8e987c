package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/local/localkafka"
	"decant/internal/verify/answers"
)

// outlets is a Kafka and a folder that sinks may write to.
type outlets struct {
	kafka          *localkafka.Topic
	broker, folder string
}

func newOutlets(t testing.TB) *outlets {
	t.Helper()
	kafka, err := localkafka.Start("unused", 1)
	must(t, err)
	t.Cleanup(kafka.Close)
	return &outlets{kafka, kafka.Cluster().ListenAddrs()[0], t.TempDir()}
}

func (o *outlets) allow(config *app.Config) {
	config.SinkBroker, config.SinkFolder = []string{o.broker}, []string{o.folder}
}

// toTopic and toFolder give the statements for sinks that are named as their targets are.
func (o *outlets) toTopic(name, view string) string {
	return fmt.Sprintf("CREATE SINK %s FROM %s INTO KAFKA (BROKERS '%s', TOPIC '%[1]s') FORMAT JSON", name, view, o.broker)
}

func (o *outlets) toFolder(name, view string) string {
	return fmt.Sprintf("CREATE SINK %s FROM %s INTO PARQUET (PATH '%s')", name, view, filepath.Join(o.folder, name))
}

func (o *outlets) replay(t testing.TB, topic string) []localkafka.Record {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	records, err := localkafka.Replay(ctx, o.kafka.Cluster(), topic)
	must(t, err)
	return records
}

func decodeExactly(t testing.TB, text []byte, into any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	must(t, decoder.Decode(into))
}

// compacted gives the rows that a consumer of the records ends with, and checks that
// each key's versions rise.
func compacted(t testing.TB, records []localkafka.Record) (rows []object) {
	t.Helper()
	values, versions := map[string][]byte{}, map[string]int64{}
	for _, record := range records {
		version, err := strconv.ParseInt(record.Headers["decant-version"], 10, 64)
		if err != nil || version <= versions[record.Key] {
			t.Fatalf("key %s has the headers %v after version %d", record.Key, record.Headers, versions[record.Key])
		}
		values[record.Key], versions[record.Key] = record.Value, version
	}
	for _, value := range values {
		if value != nil {
			rows = append(rows, nil)
			decodeExactly(t, value, &rows[len(rows)-1])
		}
	}
	return rows
}

// awaitTopic waits until a consumer ends with the rows that ask gives.
func (o *outlets) awaitTopic(t testing.TB, topic string, ask func() *answers.Reply) {
	t.Helper()
	eventually(t, func() error { return sameObjects(compacted(t, o.replay(t, topic)), ask()) })
}

// parquetTable is a folder as DuckDB reads it.
type parquetTable struct {
	Types map[string]string
	Rows  []object
}

// readFolders waits until the sinks have written all changes so far, and asks DuckDB.
func (o *outlets) readFolders(t testing.TB, d *decant, sinks ...string) (tables []parquetTable) {
	t.Helper()
	arguments := []string{"testdata/duckdb/read.py"}
	for _, sink := range sinks {
		arguments = append(arguments, filepath.Join(o.folder, sink))
	}
	d.awaitSinks(t, sinks...)
	decodeExactly(t, runProgram(t, pythonWith(t, "duckdb"), arguments...), &tables)
	return tables
}

// sinkStatus is a row of SHOW SINKS.
type sinkStatus struct {
	state, err string
	lag        time.Duration
}

func (d *decant) sinkStatus(t testing.TB, name string) sinkStatus {
	t.Helper()
	for _, row := range objectsOf(d.exec(t, "SHOW SINKS")) {
		if row["name"] == name {
			lag, err := row["lagMs"].(json.Number).Int64()
			must(t, err)
			return sinkStatus{row["state"].(string), row["error"].(string), time.Duration(lag) * time.Millisecond}
		}
	}
	return sinkStatus{}
}

// awaitSinks waits until the sinks' lag says that they have written all changes so far.
func (d *decant) awaitSinks(t testing.TB, names ...string) {
	t.Helper()
	began := time.Now().Add(2 * time.Millisecond) // lags are whole milliseconds
	for _, name := range names {
		eventually(t, func() error {
			waited := time.Since(began)
			status := d.sinkStatus(t, name)
			return unless(status.state == "RUNNING" && status.lag < waited, "sink %s: %+v", name, status)
		})
	}
}

// objectsOf gives the rows of a reply from a broker in UTC, with timestamps in epoch milliseconds.
func objectsOf(reply *answers.Reply) (objects []object) {
	for _, row := range reply.ResultTable.Rows {
		fields := object{}
		for i, name := range reply.ResultTable.DataSchema.ColumnNames {
			fields[name] = row[i]
			if at, err := time.Parse(time.DateTime, fmt.Sprint(row[i])); err == nil && reply.ResultTable.DataSchema.ColumnDataTypes[i] == "TIMESTAMP" {
				fields[name] = json.Number(fmt.Sprint(at.UnixMilli()))
			}
		}
		objects = append(objects, fields)
	}
	return objects
}

// sameObjects compares rows with a reply's, in any order. Numbers must be equal, however written.
func sameObjects(got []object, want *answers.Reply) error {
	if err := want.Err(); err != nil {
		return err
	}
	lines := func(rows []object) (lines []string) {
		for _, row := range rows {
			for name, cell := range row {
				if number, ok := cell.(json.Number); ok {
					row[name], _ = new(big.Rat).SetString(number.String())
				}
			}
			lines = append(lines, fmt.Sprint(row))
		}
		slices.Sort(lines)
		return lines
	}
	a, b := lines(got), lines(objectsOf(want))
	return unless(slices.Equal(a, b), "got %d rows:\n%.3000s\nwant %d:\n%.3000s", len(a), strings.Join(a, "\n"), len(b), strings.Join(b, "\n"))
}

// asker gives a function that asks the broker for all of a query's rows.
func (c *cluster) asker(t testing.TB, format string, args ...any) func() *answers.Reply {
	return func() *answers.Reply {
		return c.ask(t, answers.Query{SQL: fmt.Sprintf(format, args...) + " LIMIT 100000"})
	}
}
