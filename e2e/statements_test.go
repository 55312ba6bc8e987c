package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// ddl sends a statement to /sql/ddl, and checks the status and some fields of the reply.
func (d *decant) ddl(t testing.TB, parameters, statement string, status int, fields object) object {
	t.Helper()
	gotStatus, body := send(t, "POST", d.AdminURL+"/sql/ddl"+parameters, d.header, object{"sql": statement})
	var reply object
	must(t, json.Unmarshal(body, &reply))
	if gotStatus != status {
		t.Errorf("%.200s: HTTP %d, want %d: %s", statement, gotStatus, status, body)
	}
	for name, want := range fields {
		if fmt.Sprint(reply[name]) != fmt.Sprint(want) {
			t.Errorf("%.200s: %s is %v, want %v", statement, name, reply[name], want)
		}
	}
	return reply
}

// wantTraces fails unless Pinot has that many tables and schemas, and Decant that many views, with name in theirs.
func (d *decant) wantTraces(t testing.TB, name string, want int) {
	t.Helper()
	for _, listing := range []string{d.controller + "/tables", d.controller + "/schemas", d.AdminURL + "/materializedViews"} {
		if _, body := send(t, "GET", listing, d.header, nil); strings.Count(string(body), name) != want {
			t.Errorf("%s should name %s %d times: %s", listing, name, want, body)
		}
	}
}

func wantKeys(t testing.TB, document any, keys string) {
	t.Helper()
	fields, _ := document.(object)
	for key := range strings.FieldsSeq(keys) {
		if _, ok := fields[key]; !ok {
			t.Errorf("no %s among %v", key, slices.Sorted(maps.Keys(fields)))
		}
	}
}

func TestStatements(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop := c.newShop(t, "", 1)
	definition, totals := fmt.Sprintf(shopDaily, shop.name), fmt.Sprintf(shopTotals, shop.name)

	t.Run("the DDL route", func(t *testing.T) {
		d, view := c.startDecant(t), unique("v")
		d.created = append(d.created, view)
		create, typed := "CREATE MATERIALIZED VIEW "+view+" "+definition, view+"_OFFLINE"
		d.ddl(t, "?dryRun=true", create, 200, object{"operation": "CREATE_MATERIALIZED_VIEW", "dryRun": true})
		d.wantTraces(t, view, 0)
		wantKeys(t, d.ddl(t, "", create, 201, object{
			"operation": "CREATE_MATERIALIZED_VIEW", "dryRun": false, "ifNotExists": false, "tableName": typed, "tableType": "OFFLINE", "databaseName": nil, "warnings": nil,
		}), "message schema tableConfig")
		d.ddl(t, "", strings.Replace(create, view, strings.ToUpper(view), 1), 409, object{"code": 409})
		wantKeys(t, d.ddl(t, "", strings.Replace(create, view, "IF NOT EXISTS "+view, 1), 200, object{"ifNotExists": true}), "tableConfig")
		d.ddl(t, "", "REFRESH MATERIALIZED VIEW "+view, 200, object{"operation": "REFRESH_MATERIALIZED_VIEW"})
		d.ddl(t, "", "SHOW MATERIALIZED VIEWS", 200, object{"operation": "SHOW_MATERIALIZED_VIEWS", "databaseName": "default", "tableNames": []string{view}})
		d.ddl(t, "", "SHOW MATERIALIZED VIEWS FROM other", 200, object{"databaseName": "other", "tableNames": []string{}})
		wantKeys(t, d.ddl(t, "", "SHOW CREATE MATERIALIZED VIEW "+view, 200, object{"operation": "SHOW_CREATE_MATERIALIZED_VIEW", "tableName": typed}), "ddl")
		wantKeys(t, d.ddl(t, "", "EXPLAIN REWRITE "+totals, 200, object{"message": "SPLIT_REWRITE " + view}), "plan")

		alter := "ALTER MATERIALIZED VIEW " + view + " SET PROPERTIES ('rewriteEnabled' = 'false')"
		d.ddl(t, "?dryRun=true", alter, 200, nil)
		d.ddl(t, "?dryRun=true", "DROP MATERIALIZED VIEW "+view, 200, object{"dryRun": true})
		d.expect(t, rewritten, "%s", totals)
		d.ddl(t, "", alter, 200, object{"operation": "ALTER_MATERIALIZED_VIEW"})
		d.expect(t, "rewrite_disabled", "%s", totals)
		d.ddl(t, "", "ALTER MATERIALIZED VIEW "+view+" SET PROPERTIES ('bucketTimePeriod' = '2d')", 400, nil)
		d.wantTraces(t, view, 1)

		d.ddl(t, "", "DROP MATERIALIZED VIEW "+view, 200, object{"operation": "DROP_MATERIALIZED_VIEW", "ifExists": false, "deletedTables": []string{typed}})
		d.wantTraces(t, view, 0)
		d.ddl(t, "", "DROP MATERIALIZED VIEW IF EXISTS "+view, 200, object{"ifExists": true, "deletedTables": []string{}})
		for _, verb := range []string{"DROP", "SHOW CREATE", "REFRESH"} {
			d.ddl(t, "", verb+" MATERIALIZED VIEW "+view, 404, object{"code": 404})
			d.ddl(t, "", verb+" MATERIALIZED VIEW "+shop.name, 400, object{"code": 400})
		}
		for _, statement := range []string{"", " ", totals, strings.Replace(create, view, shop.name, 1), create + strings.Repeat(" ", 262_144)} {
			wantKeys(t, d.ddl(t, "", statement, 400, object{"code": 400}), "error")
		}
	})

	for name, route := range map[string]func(*decant) string{
		"the broker's route": func(d *decant) string { return d.QueryURL + "/query/sql" }, "the controller's route": func(d *decant) string { return d.AdminURL + "/sql" },
	} {
		t.Run(name, func(t *testing.T) {
			d, view := c.startDecant(t, takeDDLOnBroker), unique("v")
			d.created = append(d.created, view)
			create := "CREATE MATERIALIZED VIEW " + view + " " + definition
			if reply := sendRaw(t, "GET", route(d)+"?sql="+url.QueryEscape(create), d.header, ""); reply.Status != 400 || !strings.Contains(string(reply.Body), "POST") {
				t.Errorf("CREATE by GET: HTTP %d: %s", reply.Status, reply.Body)
			}
			for _, step := range []struct {
				statement string
				status    int
				want      string
			}{
				{create, 200, "Created"},
				{create, 400, "already exists"},
				{"REFRESH MATERIALIZED VIEW @", 200, "Valid buckets: 1"},
				{"SHOW MATERIALIZED VIEWS IN default", 200, "[[@ " + shop.name + " 1 0 2026-02-24"},
				{"EXPLAIN REWRITE " + totals, 200, "[[SPLIT_REWRITE @"},
				{"EXPLAIN REWRITE " + strings.ReplaceAll(totals, "city", "buyer"), 200, "[unused @ column_missing"},
				{"ALTER MATERIALIZED VIEW @ SET PROPERTIES ('BUFFERTIMEPERIOD' = '2h')", 200, "Altered"},
				{"SHOW CREATE MATERIALIZED VIEW @", 200, "'bufferTimePeriod' = '2h'"},
				{"DROP MATERIALIZED VIEW @", 200, "Dropped"},
				{"DROP MATERIALIZED VIEW @", 400, "does not exist"},
			} {
				reply := d.askAt(t, route(d), answers.Query{SQL: strings.ReplaceAll(step.statement, "@", view)})
				if got := fmt.Sprint(reply.ResultTable.Rows, reply.Exceptions); reply.Status != step.status || !strings.Contains(got, strings.ReplaceAll(step.want, "@", view)) {
					t.Errorf("%s: HTTP %d %s, want %d with %q", step.statement, reply.Status, got, step.status, step.want)
				}
			}
		})
	}

	t.Run("the routes about views", func(t *testing.T) {
		d := c.startDecant(t)
		view := d.build(t, "%s", definition)
		call := func(method, path string, want int) (reply object) {
			status, body := send(t, method, d.AdminURL+"/materializedViews"+path, d.header, nil)
			if must(t, json.Unmarshal(body, &reply)); status != want {
				t.Fatalf("%s %s: HTTP %d, want %d: %s", method, path, status, want, body)
			}
			return reply
		}
		const common = "materializedViewTableName baseTables stalenessThresholdMs validPartitions stalePartitions totalPartitions"
		wantKeys(t, call("GET", "", 200)["materializedViews"].([]any)[0], common+" watermarkMs lastRefreshTime")
		detail := call("GET", "/"+view+"_OFFLINE", 200)
		wantKeys(t, detail["definition"], common+" definedSQL partitionExprMaps")
		wantKeys(t, detail["definition"].(object)["splitSpec"], "sourceTimeColumn sourceTimeFormat materializedViewTimeColumn bucketMs")
		wantKeys(t, detail["runtime"].(object)["partitions"].([]any)[0], "bucketStartMs state segmentCount crc lastRefreshTime")
		if got := d.describe(t, view).Runtime.WatermarkMs; got != day0+day {
			t.Errorf("the watermark is %d, want %d", got, day0+day)
		}
		call("GET", "/"+view, 404)
		wantKeys(t, call("DELETE", "/"+view+"_OFFLINE", 200), "status")
		call("DELETE", "/"+view+"_OFFLINE", 404)
		call("GET", "/"+shop.name+"_OFFLINE", 404)
		d.wantTraces(t, view, 0)
	})

	t.Run("refusals", func(t *testing.T) { testRefusedDefinitions(t, c.startDecant(t), shop.name) })
	t.Run("accepted forms", func(t *testing.T) { testAcceptedDefinitions(t, c.startDecant(t), shop.name) })
}

func testRefusedDefinitions(t *testing.T, d *decant, base string) {
	const grouped = "SELECT DATETRUNC('DAY', ts) AS d, city, SUM(amount) AS s FROM # GROUP BY d, city"
	view := unique("refused")
	// Each definition is followed by what its message must say, separated by |.
	for definition, want := range map[string]string{
		"AS SELECT citty, SUM(amount) AS s FROM # GROUP BY citty":                              "citty|did you mean city",
		"AS SELECT city, SUM(amount) AS s FROM #x GROUP BY city":                               "does not exist|spelling",
		"AS SELECT city, SUMM(amount) AS s FROM # GROUP BY city":                               "SUMM",
		"AS SELECT city, SUM(amount) AS s FORM # GROUP BY city":                                "1:74|FORM",
		"AS SELECT city, SUM(amount) FROM # GROUP BY city":                                     "SUM(amount) needs an alias|AS name",
		"AS SELECT city, SUM(amount) AS City FROM # GROUP BY city":                             "duplicate|another alias",
		"AS SELECT city, buyer, SUM(amount) AS s FROM # GROUP BY city":                         "buyer|GROUP BY",
		"AS SELECT city, SUM(city) AS s FROM # GROUP BY city":                                  "cannot run|correct it",
		"AS SELECT city, SUM(amount) AS decant_s FROM # GROUP BY city":                         "decant_s|alias",
		"AS SELECT city, SUM(amount) AS s FROM # WHERE ts = now() - 1000 GROUP BY city":        "now|quer",
		"AS SELECT city, SUM(amount) AS s FROM # WHERE ts = ago('P1D') GROUP BY city":          "ago|quer",
		"AS SELECT city, SUM(amount) AS s FROM # WHERE buyer = 'many' GROUP BY city":           "many",
		"PROPERTIES ('bucketTimePeriode' = '1d') AS " + grouped:                                "bucketTimePeriode|did you mean \"bucketTimePeriod\"",
		"PROPERTIES ('bucketTimePeriod' = '36h') AS " + grouped:                                "does not divide|whole number of grains",
		"PROPERTIES ('bucketTimePeriod' = 'daily') AS " + grouped:                              "bucketTimePeriod|daily",
		"PROPERTIES ('timeColumnName' = 'ts') AS " + grouped:                                   "no such column|outputs",
		"PROPERTIES ('timeColumnName' = 'city') AS " + grouped:                                 "city|DATETRUNC",
		"PROPERTIES ('rewriteEnabled' = 'no') AS " + grouped:                                   "rewriteEnabled|'false'",
		"PROPERTIES ('serverTenant' = 'nobody') AS " + grouped:                                 "nobody",
		"PROPERTIES (‘bucketTimePeriod’ = ‘1d’) AS " + grouped:                                 "curly|straight",
		"(d TIMESTAMP, city STRING) AS " + grouped:                                             "lacks the output s|all the columns",
		"(d TIMESTAMP, city INT, s DOUBLE) AS " + grouped:                                      "city cannot be INT|use STRING",
		"(d TIMESTAMP, city STRING, s FLOAT) AS " + grouped:                                    "s cannot be FLOAT|use DOUBLE",
		"(d LONG DATETIME FORMAT 'x' GRANULARITY '1:DAYS', city STRING, s LONG) AS " + grouped: "x",
		"AS " + grouped + " LIMIT 10 OFFSET 5":                                                 "OFFSET",
		"CREATE MATERIALIZED VIEW @_OFFLINE AS " + grouped:                                     "cannot name a view",
	} {
		if !strings.HasPrefix(definition, "CREATE") {
			definition = "CREATE MATERIALIZED VIEW @ " + definition
		}
		reply := d.query(t, answers.Query{SQL: strings.NewReplacer("@", view, "#", base).Replace(definition)})
		message := strings.ToLower(fmt.Sprint(reply.Err()))
		if reply.Status != http.StatusBadRequest || slices.ContainsFunc(strings.Split(strings.ToLower(want), "|"), func(s string) bool { return !strings.Contains(message, s) }) {
			t.Errorf("%s\nHTTP %d %v\nwant 400 with %s", definition, reply.Status, reply.Err(), want)
			d.exec(t, "DROP MATERIALIZED VIEW IF EXISTS %s", view)
		}
	}
	d.wantTraces(t, view, 0)
}

// columnsOf lists a schema's columns, as "name TYPE" by role.
func columnsOf(schema any) string {
	var roles []string
	for _, role := range []string{"dateTimeFieldSpecs", "dimensionFieldSpecs", "metricFieldSpecs"} {
		var columns []string
		fields, _ := schema.(object)[role].([]any)
		for _, field := range fields {
			columns = append(columns, fmt.Sprint(field.(object)["name"], " ", field.(object)["dataType"]))
		}
		roles = append(roles, strings.Join(columns, ", "))
	}
	return strings.Join(roles, "; ")
}

func testAcceptedDefinitions(t *testing.T, d *decant, base string) {
	const plain = "d TIMESTAMP; city STRING; s DOUBLE"
	for _, test := range []struct{ statement, columns, bucket string }{
		{"\ufeff-- daily\r\ncreate materialized view @\r\n  refresh every 2 hours /* é */\r\nas select datetrunc('day', TS) d, City, sum(AMOUNT) s -- sums\r\nfrom #\r\ngroup by 1, 2;\r\n\r\n", plain, "1d"},
		{`CREATE MATERIALIZED VIEW "default"."@" AS SELECT DATE_TRUNC('HOUR', x.ts) AS "d", x.city, SUM(x.amount) AS s FROM "#_OFFLINE" x GROUP BY d, x.city -- hourly`, plain, "1d"},
		{"CREATE MATERIALIZED VIEW @ PROPERTIES ('timeColumn' = 'd', 'bucketTimePeriod' = '4h30m') AS SELECT DATETIMECONVERT(ts, '1:MILLISECONDS:EPOCH', " +
			"'1:MILLISECONDS:EPOCH', '30:MINUTES') AS d, city, SUM(amount) AS s FROM # GROUP BY d, city", plain, "4h30m"},
		{"CREATE MATERIALIZED VIEW @ AS SELECT toEpochDays(ts) AS d, buyer, UPPER(city) AS c, COUNT(*) AS n, MIN(amount) AS least, DISTINCTCOUNTRAWHLL(buyer) AS h FROM # GROUP BY d, buyer, c",
			"; d LONG, buyer INT, c STRING; n LONG, least DOUBLE, h BYTES", "1d"},
		{"CREATE MATERIALIZED VIEW @ (s BIGINT METRIC, city VARCHAR NOT NULL DEFAULT 'it''s', d LONG DATETIME FORMAT '1:MILLISECONDS:EPOCH' GRANULARITY '1:DAYS') " +
			"AS SELECT DATETRUNC('WEEK', ts) AS d, city, SUM(amount) AS s FROM # GROUP BY d, city", "d LONG; city STRING; s LONG", "7d"},
		{"CREATE MATERIALIZED VIEW @ AS SELECT city, SUM(amount) AS s FROM # GROUP BY city", "; city STRING; s DOUBLE", "<nil>"},
	} {
		view := unique("v")
		d.created = append(d.created, view)
		created := d.ddl(t, "", strings.NewReplacer("@", view, "#", base).Replace(test.statement), 201, nil)
		if created["schema"] == nil {
			continue
		}
		properties, _ := created["tableConfig"].(object)["metadata"].(object)["customConfigs"].(object)
		if got := columnsOf(created["schema"]); got != test.columns || fmt.Sprint(properties["bucketTimePeriod"]) != test.bucket {
			t.Errorf("%s\nhas the columns %s and the properties %v, want %s and buckets of %s", test.statement, got, properties, test.columns, test.bucket)
		}
		shown := d.ddl(t, "", "SHOW CREATE MATERIALIZED VIEW "+view, 200, nil)["ddl"].(string)
		d.exec(t, "DROP MATERIALIZED VIEW %s", view)
		if again := d.ddl(t, "?dryRun=true", shown, 200, nil); !reflect.DeepEqual(again["schema"], created["schema"]) || !reflect.DeepEqual(again["tableConfig"], created["tableConfig"]) {
			t.Errorf("%s\nmakes %v, want %v", shown, again, created)
		}
	}
}

func TestTimeColumnFormats(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	d := c.startDecant(t)
	epoch := func(format string) string {
		return "DATETIMECONVERT(ts, '" + format + ":EPOCH', '1:MILLISECONDS:EPOCH', '1:DAYS')"
	}
	for _, test := range []struct {
		column, key string
		value       func(millis int64) int64
	}{
		{"ts TIMESTAMP", "DATETRUNC('HOUR', ts)", func(ms int64) int64 { return ms }},
		{"ts LONG 1:NANOSECONDS:EPOCH", "DATETRUNC('DAY', ts, 'NANOSECONDS')", func(ms int64) int64 { return ms * 1e6 }},
		{"ts LONG 1:MICROSECONDS:EPOCH", epoch("1:MICROSECONDS"), func(ms int64) int64 { return ms * 1e3 }},
		{"ts INT 1:SECONDS:EPOCH", "DATETRUNC('HOUR', ts, 'SECONDS')", func(ms int64) int64 { return ms / 1000 }},
		{"ts LONG 5:MINUTES:EPOCH", epoch("5:MINUTES"), func(ms int64) int64 { return ms / 300_000 }},
		{"ts INT 1:HOURS:EPOCH", "TIMECONVERT(ts, 'HOURS', 'DAYS')", func(ms int64) int64 { return ms / hour }},
		{"ts INT 1:DAYS:EPOCH", "ts", func(ms int64) int64 { return ms / day }},
		{"ts INT 1:DAYS:SIMPLE_DATE_FORMAT:yyyyMMdd", "ts", func(ms int64) int64 { return 20260223 + (ms-day0)/day }},
	} {
		t.Run(test.column, func(t *testing.T) {
			t.Parallel()
			spec, rows := shopSpec, shopRows(2)
			spec.time = test.column
			for _, row := range rows {
				row["ts"] = test.value(row["ts"].(int64))
			}
			shop := c.newTable(t, spec)
			// The view is made while the table is still empty, once it has a broker.
			shop.awaitRows(t, "rows", 0)
			view := d.build(t, "AS SELECT %s AS d, SUM(amount) AS s FROM %s GROUP BY d", test.key, shop.name)
			shop.upload(t, "rows", rows)
			d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
			if buckets := d.describe(t, view).Runtime.Partitions; len(buckets) != 2 || buckets[0].BucketStartMs != day0 {
				t.Fatalf("got the buckets %+v, want two days from %d", buckets, day0)
			}
			d.settle(t, "FULL_REWRITE", "SELECT SUM(amount) FROM %s WHERE ts >= %d AND ts < %d", shop.name, test.value(day0), test.value(day0+day))
			d.expect(t, rewritten, "SELECT SUM(amount), COUNT(*) FROM %s WHERE ts > %d", shop.name, test.value(day0+5*hour+hour/2))
			d.expect(t, rewritten, "SELECT %[1]s, SUM(amount) FROM %s GROUP BY %[1]s ORDER BY %[1]s LIMIT 100", test.key, shop.name)
		})
	}
}
