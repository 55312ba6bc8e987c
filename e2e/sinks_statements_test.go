package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

func TestSinksKeepValues(t *testing.T) {
	t.Parallel()
	c, o := realPinot(t), newOutlets(t)
	tb := c.newTable(t, tableSpec{dimensions: "i INT, l LONG, f FLOAT, b BOOLEAN, seen TIMESTAMP, s STRING, raw BYTES", metrics: "x DOUBLE"})
	odd := object{"i": -7, "l": int64(1<<62 + 1), "f": 0.1, "b": true, "seen": day0 + 1, "s": "\"<é>\\\n😀", "raw": "00ff", "x": 1e-7, "ts": day0}
	plain := object{"i": 1, "l": 2, "f": 3, "b": false, "seen": day0, "s": "", "raw": "01", "x": 2.5, "ts": day0 + day}
	tb.upload(t, "rows", []object{odd, plain, plain})
	d := c.startDecant(t, o.allow)

	const keys = "i, l, f, b, seen, s, raw"
	queries := map[string]string{
		"groups":    "SELECT " + keys + ", SUM(x) AS total, SUMPRECISION(l) AS exact FROM %s GROUP BY " + keys,
		"copies":    "SELECT " + keys + ", x FROM %s",
		"unchosen":  "SELECT COUNT(*) AS n FROM %s GROUP BY DATETRUNC('DAY', ts), b",
		"one_total": "SELECT COUNT(*) AS n, MAX(x) AS most FROM %s",
	}
	var folders []string
	for name, query := range queries {
		view := d.build(t, "AS "+query, tb.name)
		d.exec(t, "%s", o.toTopic(name, view))
		d.exec(t, "%s", o.toFolder(name+"_files", view))
		folders = append(folders, name+"_files")
	}
	for i, table := range o.readFolders(t, d, folders...) {
		name := strings.TrimSuffix(folders[i], "_files")
		direct := c.asker(t, queries[name], tb.name)
		if err := sameObjects(table.Rows, direct()); err != nil {
			t.Errorf("folder %s: %v", name, err)
		}
		o.awaitTopic(t, name, direct)
		const types = "map[b:BOOLEAN exact:VARCHAR f:FLOAT i:INTEGER l:BIGINT raw:BLOB s:VARCHAR seen:TIMESTAMP WITH TIME ZONE total:DOUBLE]"
		if got := fmt.Sprint(table.Types); name == "groups" && got != types {
			t.Errorf("DuckDB finds the types %s, want %s", got, types)
		}
	}
	for topic, key := range map[string]string{"one_total": "{}", "unchosen": fmt.Sprintf(`{"b":true,"decant_key0":%d}`, day0)} {
		if records := o.replay(t, topic); history(records, key) != "row " {
			t.Errorf("topic %s lacks the key %s: %v", topic, key, records)
		}
	}
}

func TestSinkStatements(t *testing.T) {
	t.Parallel()
	c, o := realPinot(t), newOutlets(t)
	shop, d := c.newShop(t, "", 1), c.startDecant(t, o.allow)
	const totals = "SELECT city, SUM(amount) AS total FROM %s GROUP BY city"
	view, direct := d.build(t, "AS "+totals, shop.name), c.asker(t, totals, shop.name)
	d.exec(t, "%s", o.toTopic("topic", view))
	d.exec(t, "%s", o.toFolder("files", view))
	d.awaitSinks(t, "topic", "files")

	t.Run("refusals", func(t *testing.T) {
		another := newOutlets(t)
		empty := c.newTable(t, shopSpec).name // a row filter would not show yet
		overEmpty := d.build(t, "AS "+totals, empty)
		ontoEmpty := fmt.Sprintf("CREATE OR REPLACE MATERIALIZED VIEW %s AS "+totals, view, empty)
		must(t, os.Symlink(another.folder, filepath.Join(o.folder, "link")))
		into := func(format string, args ...any) string {
			return "CREATE SINK s FROM " + view + " INTO " + fmt.Sprintf(format, args...)
		}
		for statement, phrase := range map[string]string{
			o.toTopic("TOPIC", view):                                        "already exists",
			o.toTopic("s", "nowhere"):                                       "does not exist",
			o.toTopic("s", shop.name+"_OFFLINE"):                            "a whole table",
			o.toTopic("s", empty):                                           "cannot be proven",
			o.toTopic("s", "decant_mv_v_0123456789ab"):                      "storage",
			into("KAFKA (BROKERS '%s', TOPIC 't') KEY (town)", o.broker):    "no such column",
			o.toTopic("s", overEmpty):                                       "cannot be proven",
			ontoEmpty:                                                       "cannot be proven",
			another.toTopic("s", view):                                      "--sink-broker",
			another.toFolder("s", view):                                     "--sink-folder",
			o.toFolder("link", view):                                        "no link leads out",
			into("PARQUET (PATH '%s/../up')", o.folder):                     "--sink-folder",
			into("PARQUET (PATH '%s/files/inner')", o.folder):               "another sink writes",
			into("PARQUET (PATH 's3://bucket/key')"):                        "absolute path",
			into("KAFKA (BROKERS '%s', TOPIC 'topic')", o.broker):           "another sink writes",
			into("KAFKA (BROKERS '%s', TOPIC 'a b')", o.broker):             "cannot name a topic",
			into("KAFKA (BROKERS '%s,%s', TOPIC 't')", o.broker, "no-port"): "a host and a port",
			into("KAFKA CONNECTION k (TOPIC 't') FORMAT JSON"):              "BROKERS",
			"DROP SINK nowhere":                                             "does not exist",
		} {
			if reply := d.query(t, answers.Query{SQL: statement}); reply.Status/100 != 4 || !strings.Contains(string(reply.Body), phrase) {
				t.Errorf("%s: HTTP %d, want a refusal with %q: %s", statement, reply.Status, phrase, reply.Body)
			}
		}
		if status, body := send(t, "GET", d.AdminURL+"/sql?sql="+url.QueryEscape("DROP SINK topic"), nil, nil); status != http.StatusBadRequest {
			t.Errorf("DROP SINK by GET: HTTP %d: %s", status, body)
		}
		for _, statement := range []string{o.toTopic("dry", view), "DROP SINK topic"} {
			if status, body := send(t, "POST", d.AdminURL+"/sql/ddl?dryRun=true", nil, object{"sql": statement}); status != http.StatusOK {
				t.Errorf("a dry run of %s: HTTP %d: %s", statement, status, body)
			}
		}
		d.exec(t, "DROP SINK IF EXISTS nowhere")
		d.exec(t, "%s", strings.Replace(o.toTopic("topic", view), "SINK", "SINK IF NOT EXISTS", 1))
		if rows := d.exec(t, "SHOW SINKS").ResultTable.Rows; len(rows) != 2 || rows[0][0] != "files" || rows[1][0] != "topic" {
			t.Errorf("the sinks are %v", rows)
		}
	})

	t.Run("a dead sink holds nothing up, and catches up", func(t *testing.T) {
		outage := o.kafka.Cluster().Fault(kfake.Fault{Topic: "topic", Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.TopicAuthorizationFailed, Count: -1})
		shop.upload(t, "more", shopRows(1)[:50])
		d.awaitFailing(t, "topic", "TOPIC_AUTHORIZATION_FAILED")
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
		d.expect(t, rewritten, shopTotals, shop.name)
		must(t, sameObjects(o.readFolders(t, d, "files")[0].Rows, direct()))
		outage.Remove()
		o.awaitTopic(t, "topic", direct)
		d.awaitSinks(t, "topic")
	})

	t.Run("a sink stops when its target is no longer allowed", func(t *testing.T) {
		d.config.SinkFlags = app.SinkFlags{SinkBroker: []string{o.broker}}
		d.restart(t)
		d.awaitFailing(t, "files", "--sink-folder")
		d.exec(t, "DROP SINK files")
	})

	t.Run("a dropped sink writes no more, and a new one carries on", func(t *testing.T) {
		d.exec(t, "%s", o.toTopic("witness", view))
		d.exec(t, "DROP SINK topic")
		before := len(o.replay(t, "topic"))
		shop.upload(t, "one", shopRows(1)[1:2])
		o.awaitTopic(t, "witness", direct)
		if got := len(o.replay(t, "topic")); got != before || d.sinkStatus(t, "topic").state != "" {
			t.Errorf("the sink is still there, or has written %d records", got-before)
		}
		d.exec(t, "%s", o.toTopic("topic", view))
		if o.awaitTopic(t, "topic", direct); len(o.replay(t, "topic")) != before+1 {
			t.Error("the new sink wrote more than the one change")
		}
	})
}

func (d *decant) awaitFailing(t testing.TB, sink, phrase string) {
	t.Helper()
	eventually(t, func() error {
		status := d.sinkStatus(t, sink)
		return unless(status.state == "FAILING" && strings.Contains(status.err, phrase), "sink %s: %+v, want an error with %q", sink, status, phrase)
	})
}

// checkSinkRights needs the tables of TestRights.
func checkSinkRights(t *testing.T, c *cluster) {
	o := newOutlets(t)
	d := c.startDecant(t, o.allow)
	view := d.build(t, shopDaily, guardedTable)
	d.exec(t, "%s", o.toTopic("topic", view))
	o.awaitTopic(t, "topic", c.asker(t, strings.TrimPrefix(shopDaily, "AS "), guardedTable)) // in epoch milliseconds, whatever the zone
	for user, sees := range map[string]int{"limited": 1, "denied": 0} {
		for _, statement := range []string{o.toTopic("theirs", view), o.toFolder("theirs", view), "DROP SINK topic"} {
			if reply := d.query(t, answers.Query{SQL: statement, Header: loginAs(user)}); reply.Status != http.StatusForbidden {
				t.Errorf("%s, by %s: HTTP %d: %s", statement, user, reply.Status, reply.Body)
			}
		}
		if reply := d.query(t, answers.Query{SQL: "SHOW SINKS", Header: loginAs(user)}); reply.Err() != nil || len(reply.ResultTable.Rows) != sees {
			t.Errorf("%s sees %s", user, reply.Body)
		}
	}

	// A sink of a table takes the rights on that table, which only one of the two has.
	for user, want := range map[string]int{"limited": http.StatusOK, "denied": http.StatusForbidden} {
		if reply := d.query(t, answers.Query{SQL: o.toFolder(user, guardedTable), Header: loginAs(user)}); reply.Status != want {
			t.Errorf("a sink of the table, by %s: HTTP %d: %s", user, reply.Status, reply.Body)
		}
	}
}
