package e2e

import (
	"testing"
)

func TestAFolderKeepsWhatRetentionDropsAndATopicDoesNot(t *testing.T) {
	t.Parallel()
	c, o := realPinot(t), newOutlets(t)
	const query = "SELECT DATETRUNC('DAY', ts) AS d, city, SUM(amount) AS total FROM %s GROUP BY d, city"
	shop := c.newTable(t, shopSpec)
	for segment, rows := range map[string][]object{
		"expires": rowsAgo(40, 0, 6), "morning": rowsAgo(35, 0, 6), "evening": rowsAgo(35, 18, 6), "corrected": rowsAgo(3, 0, 6), "deleted": rowsAgo(2, 0, 6),
	} {
		shop.upload(t, segment, rows)
	}
	d, direct := c.startDecant(t, o.allow), c.asker(t, query, shop.name)
	view := d.build(t, "AS "+query, shop.name)
	d.exec(t, "%s", o.toFolder("lake", view))
	d.exec(t, "%s", o.toTopic("topic", view))
	d.awaitSinks(t, "lake", "topic")

	shop.upload(t, "corrected", rowsAgo(3, 0, 9))
	shop.deleteSegment(t, "deleted")
	history := direct()

	// The limit falls between the morning and the evening.
	shop.expire(t, 35, 9, "expires", "morning")
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	must(t, sameObjects(objectsOf(d.exec(t, "SELECT * FROM %s LIMIT 100", view)), direct()))

	o.awaitTopic(t, "topic", direct)
	must(t, sameObjects(o.readFolders(t, d, "lake")[0].Rows, history))
}
