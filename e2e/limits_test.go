package e2e

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

func TestLargeAndPastedSQL(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, d, view := c.newShop(t, "", 1), c.startDecant(t), unique("v")
	pasted := func(text string) string {
		return "-- From the wiki\r\n" + strings.ReplaceAll(strings.ToLower(text), " from ", " /* all of it */\r\nFrom ") + " ;\r\n"
	}
	d.created = append(d.created, view)
	d.exec(t, "\ufeff%s", pasted("CREATE MATERIALIZED VIEW "+view+" "+fmt.Sprintf(shopDaily, shop.name)))
	must(t, sendRaw(t, "POST", d.AdminURL+"/sql/ddl", nil, "\ufeff"+sqlBody("\ufeff"+pasted("REFRESH MATERIALIZED VIEW "+view))).Err())
	totals := fmt.Sprintf(shopTotals, shop.name)
	d.expect(t, rewritten, "%s", pasted(totals))
	d.expect(t, "not_parsed", "\ufeff%s", totals) // as the broker has it

	for _, statement := range []string{"EXPLAIN REWRITE SELECT COUNT(*) FROM %s WHERE city = ‘Lima’", "CREATE MATERIALIZED VIEW v AS SELECT “city” FROM %s"} {
		wantPhrases(t, string(d.query(t, answers.Query{SQL: fmt.Sprintf(statement, shop.name)}).Body), "curly quote", "straight quotes")
	}

	cities := make([]string, 20_000)
	for i := range cities {
		cities[i] = fmt.Sprintf("'%036d'", i)
	}
	cities[len(cities)-1] = "'Lima'"
	listed := answers.Query{SQL: fmt.Sprintf("SELECT city, SUM(amount) FROM %s WHERE city IN (%s) GROUP BY city", shop.name, strings.Join(cities, ", ")), Options: "timeoutMs=120000"}
	if got, err := d.outcome(t, listed, rewritten); err != nil || len(got.ResultTable.Rows) != 1 {
		t.Errorf("an IN list of 20,000 values: %s: %.300s", got.Result(), got.Body)
	}
	d.expect(t, "not_parsed", "SELECT SUM(amount) FROM %s WHERE %scity = 'Lima'%s", shop.name, strings.Repeat("(", 201), strings.Repeat(")", 201))
}

func TestAStalledClientIsToldSo(t *testing.T) {
	t.Parallel()
	silent := newWiretap(t, closedURL(t), nil)
	config := app.Defaults(silent.URL)
	config.DataDir, config.Listen, config.AdminListen, config.Broker = t.TempDir(), "127.0.0.1:0", "127.0.0.1:0", []string{silent.URL}
	config.ClientTimeout = time.Second
	(&journal{}).record(&config)
	d, err := app.Start(config)
	must(t, err)
	t.Cleanup(d.Close)
	for path, port := range map[string]string{"/query/sql": d.QueryURL, "/segments": d.AdminURL} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(port, "http://"))
		must(t, err)
		_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: decant\r\nContent-Length: 1000000\r\n\r\n{\"sql\":", path)
		must(t, err)
		reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		if _, _ = reply.Body.Close(), conn.Close(); reply.StatusCode != http.StatusRequestTimeout {
			t.Errorf("%s: HTTP %d", path, reply.StatusCode)
		}
	}
}
