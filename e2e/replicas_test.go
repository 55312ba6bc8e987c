package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"decant/internal/verify/answers"
)

// awaitRefusal waits until a build has failed with some text, and fails the test if one reads the table first.
func (d *decant) awaitRefusal(t testing.TB, x *interceptor, view, text string, read ...string) {
	t.Helper()
	eventually(t, func() error {
		if reads := x.requests(read...); len(reads) > 0 {
			t.Fatalf("a build read the table where it should have said %q: %s", text, reads[0])
		}
		got := strings.Join(d.describe(t, view).Runtime.Errors, "\n")
		return unless(strings.Contains(got, text), "the errors are %q, want %q", got, text)
	})
}

// awaitNoMessages waits until the servers have acted on all that they were told about a table.
func (c *cluster) awaitNoMessages(t testing.TB, table string) {
	t.Helper()
	instances := string(c.call(t, http.MethodGet, "/zk/ls?path=/local/LIVEINSTANCES", nil))
	for instance := range strings.SplitSeq(instances, `"`) {
		if strings.HasPrefix(instance, "Server_") {
			eventually(t, func() error {
				messages := c.call(t, http.MethodGet, "/zk/getChildren?path=/local/INSTANCES/"+instance+"/MESSAGES", nil)
				return unless(!strings.Contains(string(messages), table), "%s has yet to handle %s", instance, messages)
			})
		}
	}
}

func TestAReplicaThatFailedToLoadAnUploadIsNotBuiltFrom(t *testing.T) {
	t.Parallel()
	r := twinPinot(t).newReplicated(t, 1)
	x := r.newInterceptor(t)
	d := r.startDecant(t, x.attach)

	// The deep store loses the upload before the second server has fetched it.
	catchUp := r.twins.lag()
	defer catchUp()
	r.push(t, "day0", dayRows(0, 1))
	eventually(t, func() error { return unless(r.holds(t, 0, "day0"), "the first server lags too") })
	stored := filepath.Join(filepath.Dir(r.local.LogFile), "controller", r.name, "day0")
	must(t, os.Rename(stored, stored+".lost"))
	catchUp()
	r.awaitNoMessages(t, r.name)

	view := d.launchView(t, r.hourlyDefinition())
	d.awaitRefusal(t, x, view, "has an older copy of segment day0", buildOnly, "'day0'")

	lift := x.answer(http.StatusForbidden, nil, "GET /instances/")
	d.awaitRefusal(t, x, view, "let Decant reach their admin ports", buildOnly, "'day0'")
	lift()

	must(t, os.Rename(stored+".lost", stored))
	r.reloadSegments(t)
	r.awaitEverywhere(t, "day0", rowsPerDay)
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	d.expect(t, rewritten, "%s", r.totals())
}

func asDimension(schema, config object) {
	schema["primaryKeyColumns"], config["isDimTable"] = []string{"id"}, true
	config["ingestionConfig"] = object{"batchIngestionConfig": object{"segmentIngestionType": "REFRESH"}}
}

// lookedUp sums the amounts that a dimension table has for a table's rows.
func lookedUp(dimension, facts string) string {
	return fmt.Sprintf("SELECT kind, SUM(lookUp('%s', 'amount', 'id', id)) AS total FROM %s GROUP BY kind", dimension, facts)
}

// dimensionRows has the same keys in each edition.
func dimensionRows(edition int) []object {
	rows := dayRows(0, 0)
	for _, row := range rows {
		row["amount"] = edition
	}
	return rows
}

// Replica groups override the config's one copy. So does a dimension table, which cannot lag
// here, since the two servers share a process and Pinot keeps one such table for each.
func TestNoCopyIsOverlookedThoughTheConfigAsksForOne(t *testing.T) {
	t.Parallel()
	c := twinPinot(t)
	r := replicated{c.newBatch(t, func(_, config object) {
		config["instanceAssignmentConfigMap"] = object{"OFFLINE": twoReplicaGroups("DefaultTenant_OFFLINE")}
	}), c}
	r.push(t, "day0", dayRows(0, 0))
	r.awaitEverywhere(t, "day0", rowsPerDay)
	x := c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	view := d.build(t, "%s", r.hourlyDefinition())

	catchUp := c.lag()
	defer catchUp()
	x.forget()
	r.push(t, "day0", dayRows(0, 1))
	d.awaitRefusal(t, x, view, "has an older copy of segment day0", buildOnly, "'day0'")
	catchUp()
	r.awaitEverywhere(t, "day0", rowsPerDay)
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	d.expect(t, rewritten, "%s", r.totals())
}

// twoReplicaGroups assigns each segment to two servers that have a tag.
func twoReplicaGroups(tag string) object {
	return object{
		"tagPoolConfig":               object{"tag": tag},
		"replicaGroupPartitionConfig": object{"replicaGroupBased": true, "numReplicaGroups": 2, "numInstancesPerReplicaGroup": 1},
	}
}

// A server shows a new segment first, then fills its lookup table, and only then deletes the message.
func TestALookupTableThatIsStillFillingIsNotBuiltFrom(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	facts, dimension := c.newBatch(t, nil), c.newBatch(t, asDimension)
	facts.upload(t, "day0", dayRows(0, 0))
	dimension.upload(t, "all", dimensionRows(1))
	c.awaitNoMessages(t, dimension.name)
	x := c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	query := lookedUp(dimension.name, facts.name)
	view := d.build(t, "AS %s", query)

	message := fmt.Sprintf(`[{"simpleFields":{"MSG_TYPE":"USER_DEFINE_MSG","MSG_SUBTYPE":"REFRESH_SEGMENT","MSG_STATE":"read",
		"RESOURCE_NAME":"%s_OFFLINE","PARTITION_NAME":"all"}}]`, dimension.name)
	filled := x.answer(http.StatusOK, []byte(message), "/zk/getChildren", "Server_", "MESSAGES")
	x.forget()
	dimension.upload(t, "all", dimensionRows(2)[1:])
	d.awaitRefusal(t, x, view, "is filling the lookup table", "GROUP BY", dimension.name)
	filled()
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	d.wantSameRows(t, answers.Query{SQL: "SELECT kind, total FROM " + view + " ORDER BY kind"}, query+" ORDER BY kind")
}

func TestAnUpsertTableWithAReplicaBehindCountsEachKeyOnce(t *testing.T) {
	t.Parallel()
	c := twinPinot(t)
	keyed := c.upserts()
	// The table's config still says that it has one replica.
	keyed["instanceAssignmentConfigMap"] = object{"CONSUMING": twoReplicaGroups("DefaultTenant_REALTIME")}
	s := c.newStream(t, streamSpec{segmentRows: 100, keyed: keyed})
	s.feed(t, slices.Concat(streamRows(0, 50, day0), streamRows(50, 51, day0+day))...)
	s.awaitSealed(t, 1)
	d := c.startDecant(t)
	d.build(t, "REFRESH MANUAL %s", s.hourlyDefinition())
	if !c.release.AtLeast(1, 1) {
		d.settle(t, "upsert_replicas", "%s", s.totals())
		return
	}
	d.settle(t, rewritten, "%s", s.totals())

	// The second server does not hear of the third segment, and so never sees the update.
	catchUp := c.lag()
	defer catchUp()
	s.feed(t, streamRows(101, 99, day0+2*day)...)
	s.awaitSealed(t, 2)
	s.feed(t, revised(5, day0+day, nil))
	for _, engine := range []string{"", "SET useMultistageEngine = true; "} {
		query := answers.Query{SQL: engine + "SELECT COUNT(*) FROM " + s.name + " WHERE kind <> 'none'"}
		hits := 0
		eventually(t, func() error {
			reply := d.query(t, query)
			if strings.Contains(reply.Result(), rewritten) {
				hits++
				if got := firstCount(reply); got != 200 {
					t.Errorf("%s gives %d, where both replicas have 200 keys", query.SQL, got)
				}
			}
			return unless(hits >= 10, "%d hits; the last result is %s", hits, reply.Result())
		})
	}
}

// withAddedColumn gives the table a column that its segments were written without, and a view's definition that reads it.
func (r replicated) withAddedColumn(t testing.TB) (definition string) {
	t.Helper()
	r.addDimension(object{"name": "label", "dataType": "STRING"})
	r.putSchemaAndConfig(t)
	r.reloadSegments(t)
	r.awaitNoMessages(t, r.name)
	return "AS SELECT DATETRUNC('DAY', ts) AS d, label, COUNT(*) AS n FROM " + r.name + " GROUP BY d, label"
}

func TestNoBucketIsBuiltDuringALongReload(t *testing.T) {
	t.Parallel()
	r := twinPinot(t).newReplicated(t, 1)
	definition := r.withAddedColumn(t)
	var clock jumpingClock
	clock.jump(2 * time.Hour)
	x := r.newInterceptor(t)
	d := r.startDecant(t, x.attach, clock.drive)

	catchUp := r.twins.lag()
	defer catchUp()
	r.config["ingestionConfig"] = object{"transformConfigs": []object{{"columnName": "label", "transformFunction": "upper(kind)"}}}
	r.putSchemaAndConfig(t)
	r.reloadSegments(t)
	view := d.launchView(t, definition)
	d.awaitRefusal(t, x, view, "has not finished a reload", buildOnly, "'day0'")
	catchUp()
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	d.expect(t, rewritten, "SELECT label, COUNT(*) FROM %s GROUP BY label", r.name)
}

// A server that takes a segment over fills in its added columns anew, with no reload and the same CRC.
func TestAMovedSegmentSpoilsOnlyBucketsThatReadAnAddedColumn(t *testing.T) {
	t.Parallel()
	c := twinPinot(t)
	r := replicated{c.newBatch(t, nil), c}
	r.upload(t, "day0", dayRows(0, 0))
	definition := r.withAddedColumn(t)
	d := c.startDecant(t)
	added, original := d.build(t, "REFRESH MANUAL %s", definition), d.build(t, "REFRESH MANUAL %s", r.hourlyDefinition())

	r.config["segmentsConfig"].(object)["replication"] = "2"
	r.putSchemaAndConfig(t)
	r.call(t, http.MethodPost, "/tables/"+r.name+"/rebalance?type=OFFLINE&reassignInstances=true&downtime=true", nil)
	r.awaitEverywhere(t, "day0", rowsPerDay)
	if rebuilt := d.refreshedDays(t, original, ""); len(rebuilt) > 0 { // which also scans the table
		t.Errorf("the days %v of the view on original columns were rebuilt", rebuilt)
	}
	if got := d.bucketMap(t, added); got != "0:STALE" {
		t.Errorf("the view on the added column has the buckets %s", got)
	}
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", added)
	d.awaitBucketMap(t, added, "0:VALID")
}
