package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"decant/catalog"
	"decant/internal/local/localpinot"
	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

// twins is a cluster with two brokers and two servers.
type twins struct {
	*cluster
	brokers, servers []string
	serverLink       *cable // from the second server to ZooKeeper
	lagging          sync.Mutex
}

var startTwins = sync.OnceValues(func() (*twins, error) {
	c, options := &twins{serverLink: &cable{}}, localpinot.FromEnv()
	if err := c.serverLink.listen(); err != nil {
		return nil, err
	}
	options.Twin = &localpinot.Twin{ServerLink: func(zooKeeper string) string {
		c.serverLink.mu.Lock()
		defer c.serverLink.mu.Unlock()
		c.serverLink.far = zooKeeper
		return c.serverLink.address
	}}
	options.Settings = map[string]string{"pinot.broker.timeoutMs": "60000"} // a busy machine is not the fault under test
	options.JavaFlags = []string{"-Dzk.session.timeout=120000"}
	var err error
	if c.cluster, err = launch(options, ""); err != nil {
		return nil, err
	}
	c.brokers, c.servers = c.local.BrokerURLs, c.local.ServerURLs
	return c, nil
})

func twinPinot(t testing.TB) *twins {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a real Pinot")
	}
	c, err := startTwins()
	must(t, err)
	return c
}

// lag keeps the second server from hearing of changes, while it goes on answering
// queries. Its session ends if that takes 80 s.
func (c *twins) lag() (catchUp func()) {
	c.lagging.Lock()
	thaw := c.serverLink.freeze()
	return sync.OnceFunc(func() {
		thaw()
		c.lagging.Unlock()
	})
}

// replicated is a table whose segments both servers hold.
type replicated struct {
	*stream
	twins *twins
}

// newReplicated uploads a segment for each of some days, named day0 and so on.
func (c *twins) newReplicated(t testing.TB, days int64) replicated {
	t.Helper()
	r := replicated{c.newBatch(t, func(_, config object) { config["segmentsConfig"].(object)["replication"] = "2" }), c}
	for i := range days {
		r.push(t, fmt.Sprint("day", i), dayRows(i, 0))
	}
	for i := range days {
		r.awaitEverywhere(t, fmt.Sprint("day", i), rowsPerDay)
	}
	return r
}

const rowsPerDay = 200

// dayRows gives each edition of a day as many rows, so that no count tells them apart.
func dayRows(i, edition int64) []object {
	rows := streamRows(1000*edition, rowsPerDay, day0+i*day)
	for j, row := range rows {
		row["amount"] = int64(j)%17 + 100*edition
	}
	return rows
}

// checksum is a segment's CRC at a controller's or server's route, or empty.
func checksum(t testing.TB, url, segment string) string {
	t.Helper()
	_, body := send(t, http.MethodGet, url, nil, nil)
	var checksums map[string]string
	_ = json.Unmarshal(body, &checksums) // a server may not have the table yet
	return checksums[segment]
}

// holds reports whether a server has the copy of a segment that the controller records.
func (r replicated) holds(t testing.TB, server int, segment string) bool {
	t.Helper()
	return checksum(t, r.twins.servers[server]+"/tables/"+r.name+"_OFFLINE/segments/crc", segment) ==
		checksum(t, r.controller+"/segments/"+r.name+"/crc", segment)
}

// awaitEverywhere waits until both brokers give that many rows of a segment, from either server.
func (r replicated) awaitEverywhere(t testing.TB, segment string, rows int) {
	t.Helper()
	for i, broker := range r.twins.brokers {
		eventually(t, func() error { return unless(rows == 0 || r.holds(t, i, segment), "server %d lacks %s", i, segment) })
		c := *r.cluster
		c.broker = broker
		(&table{cluster: &c, name: r.name}).awaitRows(t, segment, rows)
	}
}

// hourlyDefinition is a view that answers totals.
func (s *stream) hourlyDefinition() string {
	return "AS SELECT DATETRUNC('HOUR', ts) AS hr, kind, COUNT(*) AS n, SUM(amount) AS total, DISTINCTCOUNTHLL(id) AS ids FROM " +
		s.name + " GROUP BY hr, kind"
}

// storageNames lists the storage tables or schemas that views of a name have had.
func (c *cluster) storageNames(t testing.TB, view string) (tables, schemas []pinot.TableName) {
	t.Helper()
	tables, err := c.client.Tables(t.Context(), "")
	must(t, err)
	must(t, json.Unmarshal(c.call(t, http.MethodGet, "/schemas", nil), &schemas))
	other := func(name pinot.TableName) bool {
		return !catalog.NamesStorage(string(name)) || !strings.Contains(string(name), view)
	}
	return slices.DeleteFunc(tables, other), slices.DeleteFunc(schemas, other)
}

// awaitNoStorage waits until Pinot has nothing left of a view.
func (c *cluster) awaitNoStorage(t testing.TB, view string) {
	t.Helper()
	eventually(t, func() error {
		tables, schemas := c.storageNames(t, view)
		return unless(len(tables)+len(schemas) == 0, "the tables %v and schemas %v are left", tables, schemas)
	})
}

// awaitNoOrphans waits until Pinot has one table and schema for a view, and one part for each bucket.
func (d *decant) awaitNoOrphans(t testing.TB, view string) {
	t.Helper()
	eventually(t, func() error {
		tables, schemas := d.storageNames(t, view)
		parts, err := d.client.SegmentNames(t.Context(), d.storageOf(t, view), pinot.Offline)
		buckets := d.describe(t, view).Definition.ValidPartitions
		return unless(len(tables) == 1 && len(schemas) == 1 && len(parts) == buckets && err == nil,
			"tables %v, schemas %v, and parts %v for %d buckets (%v)", tables, schemas, parts, buckets, err)
	})
}

// try runs a statement that a fault may spoil.
func (d *decant) try(t testing.TB, format string, args ...any) error {
	statement := fmt.Sprintf(format, args...)
	reply, err := answers.Ask(t.Context(), http.DefaultClient, d.routeFor(statement), answers.Query{SQL: statement})
	if err != nil {
		return err
	}
	return reply.Err()
}

// together runs subtests all at once. They mostly wait, so -parallel should not limit them.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}
