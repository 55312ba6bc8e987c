package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"decant/internal/app"
	"decant/internal/local/localkafka"
)

// hourlyTotals is a view's query over a stream.
const hourlyTotals = "SELECT DATETRUNC('HOUR', ts) AS hr, kind, COUNT(*) AS n, SUM(amount) AS total, DISTINCTCOUNTHLL(id) AS ids FROM %s GROUP BY hr, kind"

// serveSinks runs decant serve as a process, whose stop is SIGKILL.
func (b binary) serveSinks(t *testing.T, c *cluster, o *outlets) *decant {
	t.Helper()
	command := exec.Command(b.path, "serve", "--controller", c.controller, "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0", "--log-format=json",
		"--poll-interval=300ms", "--debounce=200ms", "--sink-broker", o.broker, "--sink-folder", o.folder)
	command.Dir = b.home
	log, err := command.StderrPipe()
	must(t, err)
	must(t, command.Start())
	var serving struct{ Queries, Admin string }
	lines, drained := bufio.NewScanner(log), make(chan struct{})
	for serving.Queries == "" && lines.Scan() {
		_ = json.Unmarshal(lines.Bytes(), &serving) // the other lines say nothing of the ports
	}
	go func() {
		defer close(drained)
		for lines.Scan() {
			t.Log(lines.Text())
		}
	}()
	d := &decant{App: &app.App{QueryURL: serving.Queries, AdminURL: serving.Admin}, cluster: c, stop: sync.OnceFunc(func() {
		_ = command.Process.Kill()
		<-drained
		_ = command.Wait()
	})}
	t.Cleanup(func() { d.dropViews(t); d.stop() })
	eventually(t, func() error {
		status, body := send(t, "GET", d.QueryURL+"/health", nil, nil)
		return unless(status == http.StatusOK, "%s", body)
	})
	return d
}

func TestSinksAcrossAKill(t *testing.T) {
	t.Parallel()
	c, o := realPinot(t), newOutlets(t)
	b, s := buildBinary(t), c.newStream(t, streamSpec{segmentRows: 200})
	s.feed(t, slices.Concat(streamRows(0, 200, day0), streamRows(200, 200, day0+day), streamRows(400, 200, day0+2*day), streamRows(600, 30, day0+3*day))...)
	s.awaitSealed(t, 3)
	d, direct := b.serveSinks(t, c, o), c.asker(t, hourlyTotals, s.name)
	view := d.build(t, "AS "+hourlyTotals, s.name)
	d.exec(t, "%s", o.toTopic("topic", view))
	d.exec(t, "%s", o.toFolder("files", view))
	o.awaitTopic(t, "topic", direct) // consuming rows included
	s.feed(t, streamRow(630, day0+day+hour))
	o.awaitTopic(t, "topic", direct)

	// Decant dies while Kafka holds a write that it has not answered.
	kafka, held, killed := o.kafka.Cluster(), make(chan struct{}), make(chan struct{})
	kafka.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		kafka.DropControl()
		close(held)
		kafka.SleepControl(func() { <-killed })
		return nil, nil, false
	})
	s.feed(t, streamRows(631, 100, day0+3*day+hour)...)
	<-held
	d.stop()
	close(killed)

	s.dropSealed(t, s.sealed(t)[0].Name)
	s.feed(t, streamRows(731, 69, day0+4*day)...)
	s.awaitSealed(t, 3)
	s.awaitCount(t, 600, "%s", s.name)
	d = b.serveSinks(t, c, o)
	d.created = append(d.created, view)
	o.awaitTopic(t, "topic", direct)

	d.awaitMaterialized(t, view, 600)
	stored := d.exec(t, "SELECT * FROM %s LIMIT 1000", view)
	must(t, sameObjects(o.readFolders(t, d, "files")[0].Rows, stored))
	d.awaitSinks(t, "topic")
	records := o.replay(t, "topic")
	must(t, sameObjects(compacted(t, records), stored))
	for hr, want := range map[int64]string{day0: "row tombstone ", day0 + day: "row ", day0 + 2*day: "row ", day0 + 4*day: "row "} {
		if got := history(records, fmt.Sprintf(`{"hr":%d,"kind":"k0"}`, hr)); got != want {
			t.Errorf("hour %d has the records %q, want %q", hr, got, want)
		}
	}
}

func history(records []localkafka.Record, key string) (kinds string) {
	for _, record := range records {
		if record.Key == key {
			kinds += map[bool]string{true: "tombstone ", false: "row "}[record.Value == nil]
		}
	}
	return kinds
}

func TestSinkFollowsUpserts(t *testing.T) {
	t.Parallel()
	c, o := realPinot(t), newOutlets(t)
	s := c.newStream(t, streamSpec{segmentRows: 50, keyed: c.upserts()})
	s.feed(t, slices.Concat(streamRows(0, 49, day0), streamRows(49, 1, day0+day), streamRows(50, 5, day0+2*day))...)
	s.awaitSealed(t, 1)
	d, direct := c.startDecant(t, o.allow), c.asker(t, hourlyTotals, s.name)
	d.exec(t, "%s", o.toTopic("topic", d.build(t, "REFRESH MANUAL AS "+hourlyTotals, s.name)))
	o.awaitTopic(t, "topic", direct)
	for _, change := range []struct{ id, ts int64 }{
		{49, day0 + 2*day},          // a sealed row leaves its bucket empty
		{52, day0 + 2*day + 60_000}, // a consuming row changes, and no count does
	} {
		row := streamRow(change.id, change.ts)
		row["version"], row["amount"] = 2, 5000
		s.feed(t, row)
		o.awaitTopic(t, "topic", direct)
	}
}

func TestSinkFollowsAHybridTable(t *testing.T) {
	t.Parallel()
	c, o := realPinot(t), newOutlets(t)
	s := c.newStream(t, streamSpec{segmentRows: 50, hybrid: true})
	s.feed(t, slices.Concat(streamRows(0, 50, day0+day), streamRows(50, 10, day0+2*day), streamRows(60, 10, day0+4*day))...)
	s.awaitSealed(t, 1)
	d, direct := c.startDecant(t, o.allow), c.asker(t, hourlyTotals, s.name)
	d.exec(t, "%s", o.toTopic("topic", d.build(t, "REFRESH MANUAL AS "+hourlyTotals, s.name)))
	o.awaitTopic(t, "topic", direct)
	// The boundary moves past a sealed segment and some consuming rows.
	s.upload(t, "batch", slices.Concat(streamRows(100, 7, day0+day+hour), streamRows(107, 1, day0+4*day)))
	s.awaitCount(t, 17, "%s", s.name)
	o.awaitTopic(t, "topic", direct)
}

func TestSinkMovesBetweenInstances(t *testing.T) {
	t.Parallel()
	c, o := realPinot(t), newOutlets(t)
	shop, topic := c.newShop(t, "", 1), unique("topic")
	const query = "SELECT city, SUM(amount) AS total FROM %s GROUP BY city"
	first := c.startDecant(t, c.onZooKeeper, o.allow)
	view := first.build(t, "AS "+query, shop.name)
	first.exec(t, "%s", o.toTopic(topic, view))
	first.awaitSinks(t, topic)

	second := c.startDecant(t, c.onZooKeeper, o.allow)
	second.created = append(second.created, view)
	second.awaitSinks(t, topic) // by the first one's report
	shop.upload(t, "more", shopRows(1)[:1])
	o.awaitTopic(t, topic, c.asker(t, query, shop.name))
	first.stop()
	shop.upload(t, "yet_more", shopRows(1)[1:2])
	o.awaitTopic(t, topic, c.asker(t, query, shop.name))
	if records := o.replay(t, topic); len(records) != 4 { // the first row's amount is 0
		t.Errorf("want three rows and one change, each written once; got %v", records)
	}
}
