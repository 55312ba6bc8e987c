package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
)

func TestAProofFromAnotherBrokerIsNotTrusted(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	x := c.newInterceptor(t)
	shop, d := c.newShop(t, "", 1), c.startDecant(t, x.attach)
	d.build(t, shopDaily, shop.name)
	totals := fmt.Sprintf(shopTotals, shop.name)
	d.settle(t, "SPLIT_REWRITE", "%s", totals)

	// The proof holds, but it comes from a broker that answered no leg.
	x.on(func(w http.ResponseWriter, r *http.Request) bool {
		var request, reply map[string]json.RawMessage
		must(t, json.NewDecoder(r.Body).Decode(&request))
		_, body := send(t, http.MethodPost, c.broker+"/query/sql", nil, request)
		must(t, json.Unmarshal(body, &reply))
		reply["brokerId"] = json.RawMessage(`"Broker_other_8099"`)
		must(t, json.NewEncoder(w).Encode(reply))
		return false
	}, "SELECT COUNT(*) FROM", "$segmentName")
	d.expect(t, "query_failed", "%s", totals)
}

// The change is to another day, so the proof holds. Only the check after it can forward the query.
func TestRepliesThatNameNoBrokerCountOnlyIfTheTableIsUnchanged(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	x := c.newInterceptor(t)
	s, d := c.newBatch(t, nil), c.startDecant(t, x.attach)
	s.upload(t, "first", streamRows(0, 100, day0))
	s.upload(t, "second", streamRows(100, 100, day0+day))
	d.build(t, "REFRESH MANUAL AS SELECT DATETRUNC('DAY', ts) AS d, SUM(amount) AS total FROM %s GROUP BY d", s.name)
	totals := fmt.Sprintf("SELECT SUM(amount) FROM %s WHERE ts >= %d", s.name, day0+day)
	d.settle(t, "SPLIT_REWRITE", "%s", totals)

	var once sync.Once
	x.on(func(w http.ResponseWriter, r *http.Request) bool {
		var request, reply map[string]json.RawMessage
		must(t, json.NewDecoder(r.Body).Decode(&request))
		_, body := send(t, http.MethodPost, c.broker+"/query/sql", nil, request)
		must(t, json.Unmarshal(body, &reply))
		delete(reply, "brokerId")
		if strings.Contains(string(request["sql"]), "NOT $segmentName") {
			once.Do(func() { s.deleteSegment(t, "first") })
		}
		must(t, json.NewEncoder(w).Encode(reply))
		return false
	}, "/query/sql", s.name)
	d.expect(t, "data_changed", "%s", totals)
}
