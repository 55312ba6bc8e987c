package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

func TestAFolderKeepsWhatRetentionDropsAndATopicDoesNot(t *testing.T) {
	t.Parallel()
	c, o := realPinot(t), newOutlets(t)
	const query = "SELECT DATETRUNC('DAY', ts) AS d, city, SUM(amount) AS total FROM %s GROUP BY d, city"
	today := time.Now().UnixMilli() / day * day
	rowsAt := func(daysAgo, hours int64, n int) []object {
		rows := shopRows(1)[:n]
		for _, row := range rows {
			row["ts"] = row["ts"].(int64) - day0 + today - daysAgo*day + hours*hour
		}
		return rows
	}
	shop := c.newTable(t, shopSpec)
	for segment, rows := range map[string][]object{
		"expires": rowsAt(40, 0, 6), "morning": rowsAt(35, 0, 6), "evening": rowsAt(35, 18, 6), "corrected": rowsAt(3, 0, 6), "deleted": rowsAt(2, 0, 6),
	} {
		shop.upload(t, segment, rows)
	}
	d, direct := c.startDecant(t, o.allow), c.asker(t, query, shop.name)
	view := d.build(t, "AS "+query, shop.name)
	d.exec(t, "%s", o.toFolder("lake", view))
	d.exec(t, "%s", o.toTopic("topic", view))
	d.awaitSinks(t, "lake", "topic")

	shop.upload(t, "corrected", rowsAt(3, 0, 9))
	shop.deleteSegment(t, "deleted")
	history := direct()

	// The limit falls between the morning and the evening.
	segments := shop.config["segmentsConfig"].(object)
	segments["segmentPushType"] = "APPEND" // which Pinot 0.11 does not assume
	segments["retentionTimeUnit"], segments["retentionTimeValue"] = "HOURS", fmt.Sprint((time.Now().UnixMilli()-today+35*day)/hour-9)
	shop.call(t, http.MethodPut, "/tables/"+shop.name, shop.config)
	shop.call(t, http.MethodGet, "/periodictask/run?taskname=RetentionManager&type=OFFLINE&tableName="+shop.name, nil)
	shop.awaitRows(t, "expires", 0)
	shop.awaitRows(t, "morning", 0)
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	must(t, sameObjects(objectsOf(d.exec(t, "SELECT * FROM %s LIMIT 100", view)), direct()))

	o.awaitTopic(t, "topic", direct)
	must(t, sameObjects(o.readFolders(t, d, "lake")[0].Rows, history))
}
