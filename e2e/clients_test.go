package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"decant/internal/app"
	"decant/internal/local/localtool"
)

var runProgram = localtool.Run

// pythonWith gives an interpreter that has the requirements in a folder of testdata,
// installed once per user.
func pythonWith(t testing.TB, name string) string {
	t.Helper()
	return localtool.Python(t, name, readTestdata(t, name, "requirements.txt"))
}

func TestPinotdb(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	python, shop, d, view := pythonWith(t, "pinotdb"), c.newShop(t, "", 2), c.startDecant(t, takeDDLOnBroker), unique("v")
	d.created = append(d.created, view)
	const stamp = "CAST(DATE_TRUNC('DAY', CAST(ts AS TIMESTAMP)) AS TIMESTAMP)"
	series := fmt.Sprintf("SELECT %[1]s, city, SUM(amount) AS s, COUNT(*) FROM %s WHERE ts < %d GROUP BY %[1]s, city ORDER BY %[1]s, city", stamp, shop.name, day0+day+hour)

	var got, want struct {
		DBAPI, SQLAlchemy, View, FirstDay string
		Tables, Columns                   []string
	}
	const script = "testdata/pinotdb/client.py"
	must(t, json.Unmarshal(runProgram(t, python, script, c.broker, c.controller, series), &want))
	must(t, json.Unmarshal(runProgram(t, python, script, d.QueryURL, d.AdminURL, series,
		"CREATE MATERIALIZED VIEW "+view+" "+fmt.Sprintf(shopDaily, shop.name), "REFRESH MATERIALIZED VIEW "+view), &got))
	if got.DBAPI != want.DBAPI || got.SQLAlchemy != want.SQLAlchemy || got.View != view+"_OFFLINE" {
		t.Errorf("got %+v\nwant %+v from view %s", got, want, view)
	}
	if !slices.Contains(got.Tables, shop.name) || !slices.Contains(got.Tables, view) || strings.Contains(fmt.Sprint(got.Tables), "decant_") {
		t.Errorf("the tables are %v", got.Tables)
	}
	if fmt.Sprint(got.Columns) != "[city d mean n total]" || got.FirstDay != "2026-02-23 00:00:00" {
		t.Errorf("the view has the columns %v and starts at %s", got.Columns, got.FirstDay)
	}
}

func TestDiscoveryNamesDecant(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, d := c.newShop(t, "", 1), c.startDecant(t, func(config *app.Config) { config.Advertise = "decant.example:80" })
	view := d.build(t, shopDaily, shop.name)
	broker, err := url.Parse(c.broker)
	must(t, err)
	get := func(path string) string {
		var body []byte
		eventually(t, func() error { // the controller fails to list brokers while any table is being deleted
			var status int
			status, body = send(t, "GET", d.AdminURL+path, nil, nil)
			return unless(status == http.StatusOK, "%s: HTTP %d: %s", path, status, body)
		})
		if strings.Contains(string(body), "decant_mv_") {
			t.Errorf("%s shows a storage table: %s", path, body)
		}
		return string(body)
	}

	// Routes that list brokers by table must also list the view.
	byTable := map[string]bool{"/tables/livebrokers": true}
	for _, prefix := range []string{"/brokers", "/v2/brokers"} {
		byTable[prefix], byTable[prefix+"/tables?state=ONLINE"] = true, true
		byTable[prefix+"/tenants"], byTable[prefix+"/tenants/DefaultTenant"] = false, false
	}
	for _, path := range []string{"/brokers/tables/@", "/v2/brokers/tables/@", "/tables/@/livebrokers", "/tables/@/instances"} {
		byTable[strings.Replace(path, "@", shop.name, 1)], byTable[strings.Replace(path, "@", view, 1)] = false, false
	}
	for path, listsView := range byTable {
		body := get(path)
		if !strings.Contains(body, "Broker_decant.example_80") || strings.Contains(body, "Broker_"+broker.Hostname()) || listsView && !strings.Contains(body, `"`+view) {
			t.Errorf("%s: %s", path, body)
		}
	}
	for path, want := range map[string]string{
		"/v2/brokers/tables/" + shop.name: `[{"host":"decant.example","instanceName":"Broker_decant.example_80","port":80}]`,
		"/tables":                         `"` + view + `"`,
		"/tables?type=offline":            `"` + view + `_OFFLINE"`,
		"/schemas":                        `"` + view + `"`,
		"/tables/" + view:                 `"isMaterializedView":true`,
		"/schemas/" + view:                `"name":"total"`,
	} {
		if body := get(path); !strings.Contains(body, want) || strings.Contains(body, "decant_") {
			t.Errorf("%s gives %s, want %s in it", path, body, want)
		}
	}
	if body := get("/tables?type=realtime"); strings.Contains(body, view) {
		t.Errorf("the view is listed as REALTIME: %s", body)
	}

	d.config.Advertise = ""
	d.restart(t)
	want := `["Broker_` + strings.Replace(strings.TrimPrefix(d.QueryURL, "http://"), ":", "_", 1) + `"]`
	if got := get("/brokers/tables/" + shop.name); got != want {
		t.Errorf("without --advertise: got %s, want %s", got, want)
	}
}
