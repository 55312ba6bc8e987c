//go:build clients && unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"decant/internal/local/localtool"
)

// startTrino runs a Trino on loopback that has a Pinot catalog for each controller, and gives its URL.
func startTrino(t *testing.T, controllers map[string]string) string {
	t.Helper()
	home := filepath.Join(localtool.CondaPrefix(t, "trino-server", "434"), "opt", "trino-server")
	dir, address := t.TempDir(), unusedAddress(t)
	host, port, err := net.SplitHostPort(address)
	must(t, err)
	files := map[string][]string{"config.properties": {
		"node.environment=test", "node.bind-ip=" + host, "node.internal-address=" + host, "http-server.http.port=" + port,
		"discovery.uri=http://" + address, "http-server.log.enabled=false",
	}}
	for catalog, controller := range controllers {
		files["etc/catalog/"+catalog+".properties"] = []string{"connector.name=pinot", "pinot.controller-urls=" + hostOf(controller)}
	}
	must(t, os.MkdirAll(filepath.Join(dir, "etc", "catalog"), 0o700))
	for name, lines := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.Join(lines, "\n")), 0o600))
	}
	// With one plugin, Trino starts in a fraction of the time.
	must(t, os.Mkdir(filepath.Join(dir, "plugin"), 0o700))
	must(t, os.Symlink(filepath.Join(home, "plugin", "pinot"), filepath.Join(dir, "plugin", "pinot")))

	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	server := exec.CommandContext(t.Context(), "java", "-Xmx2g", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", "-Dconfig=config.properties",
		"-cp", filepath.Join(home, "lib", "*"), "io.trino.server.TrinoServer")
	server.Dir, server.Stdout, server.Stderr, server.SysProcAttr = dir, log, log, processAttributes
	must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Wait() // which reports that the test's end killed it
		_ = log.Close()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("Trino's log ends:\n%s", text[max(0, len(text)-5000):])
		}
	})
	eventually(t, func() error { return unless(accepts("http://"+address), "Trino does not listen") })
	return "http://" + address
}

// askTrino follows a query's pages to their end, and gives its rows as text.
func askTrino(t *testing.T, trino, sql string) (string, error) {
	t.Helper()
	var rows []json.RawMessage
	header := http.Header{"X-Trino-User": {"test"}}
	reply := sendRaw(t, http.MethodPost, trino+"/v1/statement", header, sql)
	for {
		var page struct {
			NextURI string
			Data    []json.RawMessage
			Error   struct{ Message string }
		}
		if json.Unmarshal(reply.Body, &page) != nil || page.Error.Message != "" {
			return "", fmt.Errorf("%s: HTTP %d: %s %.300s", sql, reply.Status, page.Error.Message, reply.Body)
		}
		rows = append(rows, page.Data...)
		if page.NextURI == "" {
			return fmt.Sprintf("%s", rows), nil
		}
		reply = sendRaw(t, http.MethodGet, page.NextURI, header, "")
	}
}

func TestTrino(t *testing.T) {
	c := realPinot(t)
	shop, d := c.newShop(t, "", 4), c.startDecant(t)
	view := d.build(t, shopDaily, shop.name)
	trino := startTrino(t, map[string]string{"direct": c.controller, "decant": d.AdminURL})
	eventually(t, func() error {
		_, err := askTrino(t, trino, "SELECT count(*) FROM system.runtime.nodes")
		return err
	})
	rowsOf := func(format string, args ...any) string {
		t.Helper()
		rows, err := askTrino(t, trino, fmt.Sprintf(format, args...))
		must(t, err)
		return rows
	}

	var results []string
	for _, catalog := range []string{"direct", "decant"} {
		table := catalog + ".default." + shop.name
		results = append(results, strings.Join([]string{
			rowsOf("SELECT city, sum(amount), count(*) FROM %s GROUP BY city ORDER BY city", table),
			rowsOf("SELECT count(*), sum(amount) FROM %s WHERE city IN ('Lima', 'Oslo') AND ts >= %d AND ts < %d", table, day0+hour, day0+3*day),
			rowsOf("SELECT city, max(buyer) FROM %s GROUP BY city ORDER BY city", table),
		}, " "))
	}
	wantSameResults(t, results, 2)
	d.wantHits(t, 2)

	wantSameResults(t, []string{
		rowsOf("SELECT city, count(*) FROM direct.default.%s GROUP BY city ORDER BY city", shop.name),
		rowsOf("SELECT city, sum(n) FROM decant.default.%s GROUP BY city ORDER BY city", view),
	}, 2)
}
