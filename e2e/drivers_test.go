package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"decant/internal/app"
	"decant/internal/local/localtool"
)

// These tests run a real client twice, with Pinot's address and with Decant's.

func readTestdata(t testing.TB, path ...string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", filepath.Join(path...)))
	must(t, err)
	return text
}

func hostOf(url string) string { return strings.TrimPrefix(url, "http://") }

// resultLines picks a client's results from among its log.
func resultLines(output []byte) (results []string) {
	for line := range strings.Lines(string(output)) {
		if strings.HasPrefix(line, "results:") {
			results = append(results, line)
		}
	}
	return results
}

// wantSameResults checks that there are that many results, which are all Pinot's, the first.
func wantSameResults(t *testing.T, results []string, count int) {
	t.Helper()
	if len(results) != count || !strings.Contains(results[0], "Kyoto") {
		t.Fatalf("want %d results with the shop's rows, got %.2000q", count, results)
	}
	for _, got := range results[1:] {
		if got != results[0] {
			t.Errorf("got  %.2000s\nwant %.2000s", got, results[0])
		}
	}
}

// wantHits checks how many queries views have answered.
func (d *decant) wantHits(t *testing.T, want float64) {
	t.Helper()
	eventually(t, func() error { // a query is counted after its reply
		series := d.scrape(t, nil)
		got := series[`decant_query_hits_total{mode="full"}`] + series[`decant_query_hits_total{mode="split"}`]
		return unless(got == want, "views answered %v queries, want %v", got, want)
	})
}

// throughJDBC runs the jdbcQueries on each connection. DECANT_JDBC_JARS names a folder that has another release of the driver.
func throughJDBC(t *testing.T, urls []string, table string) []string {
	t.Helper()
	jars := os.Getenv("DECANT_JDBC_JARS")
	if jars == "" {
		jars = localtool.Jars(t, "jdbc", readTestdata(t, "jdbc", "pom.xml"))
	}
	arguments := []string{"-XX:TieredStopAtLevel=1", "-cp", filepath.Join(jars, "*"), "testdata/jdbc/Client.java", strings.Join(urls, " ")}
	results := resultLines(runProgram(t, "java", append(arguments, jdbcQueries(table)...)...))
	for _, result := range results {
		if strings.Count(result, "FAILED") != 1 || !strings.HasSuffix(result, "FAILED\n") {
			t.Errorf("want only the last query to fail: %s", result)
		}
	}
	return results
}

// jdbcQueries are two that shopDaily answers, one that is forwarded, and one that Pinot refuses.
func jdbcQueries(table string) []string {
	return []string{
		fmt.Sprintf(shopTotals, table),
		fmt.Sprintf("SELECT DATETRUNC('DAY', ts) AS d, AVG(amount) FROM %s WHERE ts >= %d GROUP BY d ORDER BY d", table, day0+hour),
		fmt.Sprintf("SELECT ts, city, buyer, amount / 3, CAST(ts AS TIMESTAMP) FROM %s ORDER BY ts LIMIT 50", table),
		"SELEC 1",
	}
}

func TestJDBCDriver(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, d := c.newShop(t, "", 4), c.startDecant(t)
	d.build(t, shopDaily, shop.name)
	results := throughJDBC(t, []string{"jdbc:pinot://" + hostOf(c.controller), "jdbc:pinot://" + hostOf(d.AdminURL)}, shop.name)
	wantSameResults(t, results, 2)
	d.wantHits(t, 2)
}

func TestJDBCDriverOverGRPC(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	if os.Getenv("DECANT_JDBC_JARS") == "" {
		t.Skip("the driver of Pinot 0.11.0 lacks gRPC; name a later one's jars in DECANT_JDBC_JARS")
	}
	shop := c.newShop(t, "", 4)
	d := c.startDecant(t, func(config *app.Config) { config.GRPCListen = "127.0.0.1:0" })
	d.build(t, shopDaily, shop.name)
	urls := []string{"jdbc:pinot://" + hostOf(c.controller)}
	for _, options := range []string{"", "?compression=NONE&blockRowSize=7", "?compression=LZ4&encoding=ARROW"} {
		urls = append(urls, "jdbc:pinotgrpc://"+hostOf(d.AdminURL)+options)
	}
	wantSameResults(t, throughJDBC(t, urls, shop.name), len(urls))
	d.wantHits(t, 6)
}

func TestCubeDriver(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 2, "a usable multi-stage engine, which Cube always asks for")
	modules := localtool.NodeModules(t, "cube", readTestdata(t, "cube", "package.json"))
	shop, d := c.newShop(t, "", 4), c.startDecant(t)
	d.build(t, shopDaily, shop.name)
	queries := []string{
		`SELECT "s".city "s__city", sum("s".amount) "s__amount" FROM ` + shop.name + ` AS "s" GROUP BY 1 ORDER BY 1 LIMIT 10000`,
		`SELECT "s".city "s__city", max("s".buyer) "s__buyer" FROM ` + shop.name + ` AS "s" GROUP BY 1 ORDER BY 1 LIMIT 10000`,
	}
	var results []string
	for _, broker := range []string{c.broker, d.QueryURL} {
		results = append(results, string(runProgram(t, "node", append([]string{"testdata/cube/client.js", modules, broker}, queries...)...)))
	}
	wantSameResults(t, results, 2)
	d.wantHits(t, 1)
}
