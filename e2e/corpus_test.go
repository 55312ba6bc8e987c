package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"decant/catalog"
	"decant/internal/verify/answers"
)

// wire is one way in which a client sends its queries.
type wire struct {
	name       string
	path       string // "/sql" is the controller's
	multiStage bool
	options    string
	prefix     string // of the SQL
	fields     object // of the body, besides the SQL and the options
	header     http.Header
}

var (
	pinotdbHeader = http.Header{"Accept": {"*/*"}, "Accept-Encoding": {"gzip, deflate, br"}, "X-Correlation-Id": {"7d1c5f0e"}}
	jdbcHeader    = http.Header{"Content-Type": {"application/json; charset=utf-8"}}
)

const goClientOptions = "groupByMode=sql;responseFormat=sql"

// clientWires lists the files in testdata/clients. A client that has no setting for
// an engine is still tried on it, since a broker can be set to choose it.
var clientWires = map[string][]wire{
	"superset": {
		{name: "single-stage", path: "/query/sql", header: pinotdbHeader},
		{name: "suggested URL", path: "/query", multiStage: true, header: pinotdbHeader},
	},
	"pinotdb": {
		{name: "single-stage", path: "/query/sql", options: ";timeoutMs=60000", header: pinotdbHeader},
		{name: "multi-stage", path: "/query/sql", multiStage: true, options: ";timeoutMs=60000;useMultistageEngine=true", header: pinotdbHeader},
	},
	"grafana": {
		{name: "single-stage", path: "/query/sql", fields: object{"trace": false}},
		{name: "multi-stage", path: "/query/sql", multiStage: true, options: "useMultistageEngine=true", fields: object{"trace": false}},
	},
	"cube": {
		{name: "single-stage", path: "/query/sql", options: "timeoutMs=60000"},
		{name: "multi-stage", path: "/query/sql", multiStage: true, options: "useMultistageEngine=true;timeoutMs=60000"},
	},
	"metabase": {
		{name: "single-stage", path: "/sql", options: "timeoutMs=60000"},
		{name: "multi-stage", path: "/sql", multiStage: true, options: "timeoutMs=60000;useMultistageEngine=true"},
	},
	"trino": {
		{name: "single-stage", path: "/query/sql"},
		{name: "multi-stage", path: "/query/sql", multiStage: true, options: "useMultistageEngine=true"},
	},
	"jdbc": {
		{name: "single-stage", path: "/query/sql", header: jdbcHeader},
		{name: "multi-stage", path: "/query", multiStage: true, prefix: "SET useMultistageEngine=true;\n", header: jdbcHeader},
	},
	"go": {
		{name: "single-stage", path: "/query/sql", options: goClientOptions, fields: object{"trace": "false"}},
		{name: "multi-stage", path: "/query/sql", multiStage: true, options: goClientOptions + ";useMultistageEngine=true;timeoutMs=60000"},
	},
}

// RoundTrip adds the wire's fields to a request's body.
func (w wire) RoundTrip(request *http.Request) (*http.Response, error) {
	var fields object
	if err := json.NewDecoder(request.Body).Decode(&fields); err != nil {
		return nil, err
	}
	maps.Copy(fields, w.fields)
	body, _ := json.Marshal(fields) // it was parsed from JSON
	request = request.Clone(request.Context())
	request.Body, request.ContentLength, request.GetBody = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	return http.DefaultTransport.RoundTrip(request)
}

// asker sends a statement's SQL to a broker and a controller, or to what stands in for them.
func (w wire) asker(t testing.TB, s scripted, broker, controller string) func(string) *answers.Reply {
	url, options := broker+w.path, w.options+";"+s.notes["options"]
	if w.path == "/sql" {
		url = controller + w.path
	}
	if w.options == "" || s.notes["options"] == "" {
		options = w.options + s.notes["options"]
	}
	return func(sql string) *answers.Reply {
		t.Helper()
		reply, err := answers.Ask(t.Context(), &http.Client{Transport: w}, url, answers.Query{SQL: w.prefix + sql, Options: options, Header: w.header})
		must(t, err)
		return reply
	}
}

// burstyCalls makes call records in [from, to). They come in bursts of one
// organisation and network within a minute, so that even a view by the minute is
// worth reading. Durations and the sizes of groups seldom tie.
func burstyCalls(bursts int, from, to int64) (rows []object) {
	random := rand.New(rand.NewPCG(4, uint64(from)))
	skewed := func(values ...string) string { return values[min(random.IntN(len(values)), random.IntN(len(values)))] }
	for range bursts {
		start := from + random.Int64N((to-from)/(8*hour))*8*hour + random.Int64N(100)*60_000
		org, net := skewed("org1", "org2", "org3", "org4", "o'brien"), skewed("wifi", "4g", "eth")
		region, caller := skewed("us-east", "eu", "us-west"), random.IntN(300)
		for range 5 + random.IntN(20) {
			ts := start + random.Int64N(60_000)
			rows = append(rows, object{
				"ts": ts, "ts_1h": ts - ts%hour, "orgid": org, "net": net, "region": region, "tags": object{"dc": region},
				"cid": fmt.Sprint("c", caller+random.IntN(3)), "dur": random.IntN(600) + random.IntN(2)*random.IntN(1_000_000),
			})
		}
	}
	return rows
}

// corpusTable holds calls from 20 January to 11 March 2026.
func corpusTable(t testing.TB, c *cluster, name, timeType string) {
	tb := c.newTable(t, tableSpec{
		name: name, dimensions: "orgid STRING, net STRING, region STRING, cid STRING, ts_1h LONG", metrics: "dur INT", time: "ts " + timeType,
		edit: func(schema, _ object) {
			if c.release.AtLeast(1, 3) && timeType == "LONG" {
				text := func(name string) object { return object{"name": name, "dataType": "STRING", "fieldType": "DIMENSION"} }
				schema["complexFieldSpecs"] = []object{{
					"name": "tags", "dataType": "MAP", "fieldType": "COMPLEX", "childFieldSpecs": object{"key": text("key"), "value": text("value")},
				}}
			}
		},
	})
	tb.upload(t, "winter", burstyCalls(250, day0-34*day, day0-4*day))
	tb.upload(t, "spring", burstyCalls(200, day0-4*day, day0+17*day))
}

func TestClientCorpus(t *testing.T) {
	t.Parallel()
	c, name := realPinot(t), unique("cdr")
	corpusTable(t, c, name, "LONG")
	corpusTable(t, c, name+"_t", "TIMESTAMP")
	d := c.startDecant(t)
	d.buildScript(t, readScript(t, "testdata/clients/views.sql", "cdr", name))
	for client, wires := range clientWires {
		for _, w := range wires {
			t.Run(client+"/"+w.name, func(t *testing.T) {
				if w.multiStage {
					c.needs(t, 1, 2, "a multi-stage engine that runs these")
				}
				for _, s := range readScript(t, "testdata/clients/"+client+".sql", "cdr", name, "$id", string(catalog.NewID())) {
					t.Run(s.name, func(t *testing.T) { d.checkClient(t, w, s, name) })
				}
			})
		}
	}
}

func (d *decant) checkClient(t *testing.T, w wire, s scripted, table string) {
	outcome, askPinot := s.expected(w.multiStage, !d.release.AtLeast(1, 2)), w.asker(t, s, d.broker, d.controller)
	s.check(t, outcome, w.asker(t, s, d.QueryURL, d.AdminURL), askPinot)
	if outcome == "not_worthwhile" && askPinot(s.sql).Err() == nil {
		// Only a copy of every row holds it, and that copy must answer if it is asked to.
		if strings.Contains(s.sql, table+"_t") {
			table += "_t"
		}
		s.notes["options"] = "materializedView=" + table + "_rows"
		s.check(t, "view="+table+"_rows", w.asker(t, s, d.QueryURL, d.AdminURL), askPinot)
	}
}
