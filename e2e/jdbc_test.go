package e2e

import (
	"fmt"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// Pinot's JDBC driver appends a LIMIT to any text that has none, a semicolon notwithstanding.
// It also puts its connection's options first.
func TestStatementsThroughJDBC(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, d := c.newShop(t, "", 1), c.startDecant(t)
	view := unique("jdbc")
	send := func(format string, args ...any) *answers.Reply {
		t.Helper()
		return d.exec(t, "SET useMultistageEngine=false;\n%s LIMIT 1000000", fmt.Sprintf(format, args...))
	}
	created := send("CREATE MATERIALIZED VIEW %s "+shopDaily, view, shop.name)
	shown := send("SHOW CREATE MATERIALIZED VIEW %s", view)
	for _, reply := range []*answers.Reply{created, shown} {
		if strings.Contains(string(reply.Body), "LIMIT") {
			t.Errorf("the driver's LIMIT became part of the view: %s", reply.Body)
		}
	}
	send("REFRESH MATERIALIZED VIEW %s;", view)
	for _, reply := range []*answers.Reply{send("SHOW MATERIALIZED VIEWS"), send("EXPLAIN REWRITE "+shopTotals, shop.name)} {
		if !strings.Contains(string(reply.Body), view) {
			t.Errorf("the reply does not name the view: %s", reply.Body)
		}
	}
	send("DROP MATERIALIZED VIEW %s", view)
	if reply := send("SHOW MATERIALIZED VIEWS"); strings.Contains(string(reply.Body), view) {
		t.Errorf("the view is still there: %s", reply.Body)
	}
}
