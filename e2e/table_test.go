package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"decant/catalog"
	"decant/internal/local/localpinot"
	"decant/internal/pinot"
	"decant/internal/pinot/zookeeper"
	"decant/internal/verify/answers"
)

// Times in tests count from day0, a Monday.
const (
	hour = int64(time.Hour / time.Millisecond)
	day  = 24 * hour
	day0 = int64(1771804800000) // 2026-02-23T00:00:00Z
)

// unique makes a name that no other test or run uses.
func unique(prefix string) string { return prefix + "_" + string(catalog.NewID())[:6] }

// tableSpec describes a table. Columns are written "name TYPE, name TYPE"; a type
// that ends in [] is multi-value.
type tableSpec struct {
	name                string // unique("t") by default
	dimensions, metrics string
	// time is "name TYPE" and optionally a format; by default "ts LONG" in milliseconds.
	time string
	// edit changes the schema and the config before they are sent.
	edit func(schema, config object)
}

// table is a table that is deleted when its test ends.
type table struct {
	*cluster
	name           string
	schema, config object
}

func fieldSpecs(columns string) []object {
	specs := []object{}
	for column := range strings.SplitSeq(columns, ",") {
		if words := strings.Fields(column); len(words) > 0 {
			dataType, multiValue := strings.CutSuffix(words[1], "[]")
			specs = append(specs, object{"name": words[0], "dataType": dataType, "singleValueField": !multiValue})
		}
	}
	return specs
}

func (c *cluster) newTable(t testing.TB, spec tableSpec) *table {
	t.Helper()
	if spec.name == "" {
		spec.name = unique("t")
	}
	if spec.time == "" {
		spec.time = "ts LONG"
	}
	words := strings.SplitN(spec.time, " ", 3)
	format := append(words[2:], map[bool]string{true: "1:MILLISECONDS:TIMESTAMP", false: "1:MILLISECONDS:EPOCH"}[words[1] == "TIMESTAMP"])[0]
	tb := &table{cluster: c, name: spec.name, schema: object{
		"schemaName": spec.name, "dimensionFieldSpecs": fieldSpecs(spec.dimensions), "metricFieldSpecs": fieldSpecs(spec.metrics),
		"dateTimeFieldSpecs": []object{{"name": words[0], "dataType": words[1], "format": format, "granularity": "1:MILLISECONDS"}},
	}, config: object{
		"tableName": spec.name, "tableType": "OFFLINE", "tenants": object{}, "tableIndexConfig": object{}, "metadata": object{},
		"segmentsConfig": object{"schemaName": spec.name, "timeColumnName": words[0], "replication": "1"},
	}}
	if spec.edit != nil {
		spec.edit(tb.schema, tb.config)
	}
	t.Cleanup(func() { tb.delete(t) })
	tb.call(t, http.MethodPost, "/schemas", tb.schema)
	tb.create(t, tb.config)
	return tb
}

// create sends one of the table's configs until Pinot takes it. Pinot refuses a name while it clears away an earlier table.
// A busy controller also fails one of two tables that are created at once: it undoes it, or leaves it with no broker.
func (tb *table) create(t testing.TB, config object) {
	t.Helper()
	header, failed := tb.inDatabase().header, false
	eventually(t, func() error {
		status, reply := send(t, http.MethodPost, tb.controller+"/tables", header, config)
		switch {
		case status == http.StatusBadRequest:
			t.Fatalf("create table %s: %s", tb.name, reply)
		case status == http.StatusInternalServerError:
			failed = true
		case status == http.StatusConflict && failed:
			path := fmt.Sprintf("/tables/%s_%s/rebuildBrokerResourceFromHelixTags", config["tableName"], config["tableType"])
			status, reply = send(t, http.MethodPost, tb.controller+path, header, nil)
		}
		return unless(status == http.StatusOK, "create table %s: HTTP %d: %s", tb.name, status, reply)
	})
}

// call sends a request about the table to the controller, in the table's database.
func (tb *table) call(t testing.TB, method, path string, body any) []byte {
	t.Helper()
	return tb.inDatabase().call(t, method, path, body)
}

func (tb *table) inDatabase() *cluster {
	c := *tb.cluster
	if database := pinot.TableName(tb.name).Database(); database != "" {
		c.header = http.Header{pinot.DatabaseHeader: {database}}
		maps.Copy(c.header, tb.header)
	}
	return &c
}

func (tb *table) delete(t testing.TB) {
	t.Helper()
	for _, path := range []string{"/tables/" + tb.name + "?retention=0d", "/schemas/" + tb.name} {
		send(t, http.MethodDelete, tb.controller+path, tb.inDatabase().header, nil) // it may be gone
	}
}

// awaitForgotten waits until the brokers and servers have acted on a table's deletion.
// One that is late would drop the next table of that name.
func (c *cluster) awaitForgotten(t testing.TB, table string) {
	t.Helper()
	eventually(t, func() error {
		routes := c.call(t, http.MethodGet, "/zk/get?path=/"+localpinot.ClusterName+"/EXTERNALVIEW/brokerResource", nil)
		return unless(!bytes.Contains(routes, []byte(table)), "a broker still has table %s", table)
	})
	conn, _, _, err := zookeeper.Connect(c.zooKeeper, nil, slog.New(slog.DiscardHandler))
	must(t, err)
	defer conn.Close()
	root := "/" + localpinot.ClusterName + "/INSTANCES"
	instances, _, err := conn.Children(root)
	must(t, err)
	for _, instance := range instances {
		inbox := root + "/" + instance + "/MESSAGES"
		eventually(t, func() error {
			messages, _, err := conn.Children(inbox)
			for _, message := range messages {
				if data, _, _ := conn.Get(inbox + "/" + message); bytes.Contains(data, []byte(table)) { // it may be gone
					return fmt.Errorf("%s has yet to handle %s", instance, data)
				}
			}
			return err
		})
	}
}

// push uploads rows as one OFFLINE segment, and does not wait for it.
func (tb *table) push(t testing.TB, segment string, rows []object) {
	t.Helper()
	var body bytes.Buffer
	for _, row := range rows {
		must(t, json.NewEncoder(&body).Encode(row))
	}
	must(t, tb.client.Ingest(context.Background(), pinot.TableName(tb.name), segment, &body))
}

// upload is push, and waits until the broker has that many rows under the segment's
// name. To replace a segment and wait for it, give it another number of rows.
func (tb *table) upload(t testing.TB, segment string, rows []object) {
	t.Helper()
	tb.push(t, segment, rows)
	tb.awaitRows(t, segment, len(rows))
}

// routePatience is how long a table may have no broker before the controller is told to give it one.
const routePatience = 10 * time.Second

func (tb *table) awaitRows(t testing.TB, segment string, want int) {
	t.Helper()
	mendAt := time.Now().Add(routePatience)
	eventually(t, func() error {
		reply := tb.ask(t, answers.Query{SQL: fmt.Sprintf("SELECT COUNT(*) FROM %s_OFFLINE WHERE $segmentName = '%s'", tb.name, segment)})
		// A busy controller may report success for a table that it left with no broker.
		if strings.Contains(fmt.Sprint(reply.Err()), "BrokerResourceMissing") && time.Now().After(mendAt) {
			mendAt = time.Now().Add(routePatience)
			_ = tb.client.AssignBrokers(context.Background(), pinot.TableName(tb.name)) // the wait reports what lasts
		}
		got := "0"
		if rows := reply.ResultTable.Rows; len(rows) > 0 {
			got = fmt.Sprint(rows[0][0])
		}
		return unless(reply.Err() == nil && got == fmt.Sprint(want), "segment %s has %s rows, want %d (%v)", segment, got, want, reply.Err())
	})
}

// deleteSegment removes an OFFLINE segment, and waits until the broker has lost it.
func (tb *table) deleteSegment(t testing.TB, segment string) {
	t.Helper()
	must(t, tb.client.DeleteSegment(context.Background(), pinot.TableName(tb.name), segment))
	tb.awaitRows(t, segment, 0)
}
