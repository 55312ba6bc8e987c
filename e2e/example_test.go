package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const workedExample = `CREATE MATERIALIZED VIEW cdr_events_daily_dcount
REFRESH EVERY 1 HOUR
PROPERTIES ('timeColumnName' = 'day', 'bucketTimePeriod' = '1d')
AS SELECT DATE_TRUNC('DAY', callstarttimemillis) AS day, orgid, on_off_net, DISTINCTCOUNTRAWHLL(correlationid) AS correlation_id_hll
FROM cdr_events GROUP BY day, orgid, on_off_net`

const workedTile = `SELECT DISTINCTCOUNTHLL(correlationid) AS "Off Net" FROM cdr_events
WHERE on_off_net = 'off_net' AND orgid IN ('org1') AND callstarttimemillis >= 1771804800000 AND callstarttimemillis <= 1774224000000`

var callRecords = tableSpec{dimensions: "orgid STRING, on_off_net STRING, correlationid STRING", time: "callstarttimemillis LONG"}

// calls makes n call records in [from, to). The first is org1's, off net, at from.
func calls(seed uint64, n int, from, to int64) []object {
	random := rand.New(rand.NewPCG(seed, uint64(from)))
	rows := make([]object, n)
	for i := range rows {
		rows[i] = object{
			"orgid": fmt.Sprint("org", random.IntN(4)), "on_off_net": []string{"on_net", "off_net"}[random.IntN(2)],
			"correlationid": fmt.Sprint("call", random.IntN(100_000)), "callstarttimemillis": from + random.Int64N(to-from),
		}
	}
	rows[0]["orgid"], rows[0]["on_off_net"], rows[0]["callstarttimemillis"] = "org1", "off_net", from
	return rows
}

func tile(table, bounds string) string {
	return fmt.Sprintf(`SELECT DISTINCTCOUNTHLL(correlationid) AS "Off Net" FROM %s WHERE on_off_net = 'off_net' AND orgid IN ('org1') AND %s`,
		table, strings.ReplaceAll(bounds, "@", "callstarttimemillis"))
}

func TestWorkedExample(t *testing.T) {
	t.Parallel()
	c, spec := realPinot(t), callRecords
	spec.name = "cdr_events"
	events := c.newTable(t, spec)
	for i := range int64(6) {
		events.upload(t, fmt.Sprint("days", i), calls(1, 3000, day0+5*i*day, day0+5*(i+1)*day))
	}
	lines := strings.Split(workedExample, "\n")
	for name, statement := range map[string]string{"long": workedExample, "short": strings.Join(append(lines[:1:1], lines[3:]...), "\n")} {
		t.Run(name, func(t *testing.T) {
			d := c.startDecant(t)
			d.exec(t, "%s", statement)
			d.awaitBuckets(t, "cdr_events_daily_dcount", 30, 0)

			reply := d.expect(t, "SPLIT_REWRITE; view=cdr_events_daily_dcount", "%s", workedTile)
			if reply.MaterializedViewQueried != "cdr_events_daily_dcount_OFFLINE" {
				t.Errorf("materializedViewQueried is %q", reply.MaterializedViewQueried)
			}
			aligned := d.expect(t, "FULL_REWRITE", "%s", tile(events.name, fmt.Sprintf("@ >= %d AND @ < %d", day0, day0+28*day)))
			if aligned.NumDocsScanned != 28 {
				t.Errorf("four aligned weeks of one organisation read %d rows, want one a day", aligned.NumDocsScanned)
			}
			d.expect(t, "SPLIT_REWRITE", "%s", tile(events.name, fmt.Sprintf("@ > %d AND @ <= %d", day0+7*hour+1, day0+20*day+5*hour)))
			d.expect(t, "SPLIT_REWRITE", "%s", tile(events.name, fmt.Sprintf("@ >= %d AND @ < %d", day0+25*day, day0+40*day)))
		})
	}
}
