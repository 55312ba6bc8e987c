package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/local/locallake"
	"decant/internal/verify/answers"
)

func (o *outlets) toLake(name, source string) string {
	return fmt.Sprintf("CREATE SINK %s FROM %s INTO ICEBERG (PATH '%s')", name, source, filepath.Join(o.folder, name))
}

func (o *outlets) lake(name string) locallake.Place {
	return locallake.Place{Folder: filepath.Join(o.folder, name)}
}

func wantLake(t *testing.T, what string, found locallake.Table, want *answers.Reply) {
	t.Helper()
	if err := sameObjects(found.Rows, want); err != nil {
		t.Errorf("%s: %v", what, err)
	}
}

func TestLakesFollowAnUpsertTable(t *testing.T) {
	t.Parallel()
	c, o := realPinot(t), newOutlets(t)
	s := c.newStream(t, streamSpec{segmentRows: 50, keyed: c.upserts()})
	s.feed(t, streamRows(0, 60, day0+23*hour+30*60_000)...)
	s.awaitSealed(t, 1)
	inS3 := locallake.StartSeaweed(t)
	inS3.Table = "shop.events"
	d := c.startDecant(t, o.allow, func(config *app.Config) {
		config.SinkCatalog = []string{inS3.Catalog}
		config.SinkS3 = []string{"s3://" + locallake.Bucket}
		config.SinkS3Endpoint = inS3.S3
		config.S3Auth = inS3.KeyID + ":" + inS3.Secret
	})
	const hourly = "SELECT DATETRUNC('HOUR', ts) AS hr, kind, SUM(amount) AS total%s FROM %s GROUP BY hr, kind"
	view := d.build(t, "AS "+hourly, "", s.name)
	d.exec(t, "CREATE SINK events FROM %s INTO ICEBERG (CATALOG '%s', TABLE '%s')", s.name, inS3.Catalog, inS3.Table)
	d.exec(t, "%s", o.toLake("hourly", view))
	agree := func(after, more string) []locallake.Table {
		t.Helper()
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
		d.awaitSinks(t, "events", "hourly")
		found := locallake.Read(t, inS3, o.lake("hourly"))
		wantLake(t, "the table, after "+after, found[0], c.asker(t, "SELECT * FROM %s", s.name)())
		wantLake(t, "the view, after "+after, found[1], c.asker(t, hourly, more, s.name)())
		return found
	}
	loaded := agree("the load", "")
	if got := loaded[0].Partitions + " " + loaded[1].Partitions; got != "truncate[86400000](ts) day(hr)" {
		t.Errorf("the partitions are %s", got)
	}

	s.change(t, 2, 3, 4, 55)
	s.feed(t, streamRows(60, 50, day0+day)...) // and so a commit
	d.exec(t, "CREATE OR REPLACE MATERIALIZED VIEW %s AS "+hourly, view, ", COUNT(*) AS n", s.name)
	agree("upserts, a commit and a new column", ", COUNT(*) AS n")
}

func TestALakeKeepsValuesAndWhatRetentionDrops(t *testing.T) {
	t.Parallel()
	c, o := realPinot(t), newOutlets(t)
	typed, direct := c.everyType(t)
	shop := c.newTable(t, shopSpec)
	for segment, rows := range map[string][]object{"expires": rowsAgo(40, 0, 6), "deleted": rowsAgo(2, 0, 6), "stays": rowsAgo(1, 0, 6)} {
		shop.upload(t, segment, rows)
	}
	const daily = "SELECT DATETRUNC('DAY', ts) AS d, city, SUM(amount) AS total FROM %s GROUP BY d, city"
	d := c.startDecant(t, o.allow)
	view := d.build(t, "AS "+daily, shop.name)
	for sink, source := range map[string]string{"typed": typed.name, "raw": shop.name, "daily": view} {
		d.exec(t, "%s", o.toLake(sink, source))
	}
	d.awaitSinks(t, "typed", "raw", "daily")

	shop.deleteSegment(t, "deleted")
	rawHistory := c.asker(t, "SELECT * FROM %s", shop.name)()
	dailyHistory := c.asker(t, daily, shop.name)()
	shop.expire(t, 30, 0, "expires")
	d.restart(t)
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	d.awaitSinks(t, "typed", "raw", "daily")
	found := locallake.Read(t, o.lake("typed"), o.lake("raw"), o.lake("daily"))
	wantLake(t, "every type", found[0], direct())
	wantLake(t, "the table", found[1], rawHistory)
	wantLake(t, "the view", found[2], dailyHistory)

	for statement, phrase := range map[string]string{
		"CREATE SINK s FROM " + view + " INTO ICEBERG (CATALOG 'http://127.0.0.1:1', TABLE 'a.b')": "--sink-catalog",
		strings.Replace(o.toLake("s", view), "')", "', DECIMAL_SCALE '39')", 1):                    "from 0 to 38",
		strings.Replace(o.toLake("raw", view), "SINK raw", "SINK s", 1):                            "another sink writes",
	} {
		reply := d.query(t, answers.Query{SQL: statement})
		if reply.Status/100 != 4 || !strings.Contains(string(reply.Body), phrase) {
			t.Errorf("%s: HTTP %d, want a refusal with %q: %s", statement, reply.Status, phrase, reply.Body)
		}
	}
}

// BenchmarkLakeDelay times an upsert from its producer to the commit that holds it, with the default flags.
func BenchmarkLakeDelay(b *testing.B) {
	const keys = 200_000
	for _, kind := range []string{"table", "view"} {
		b.Run(kind, func(b *testing.B) {
			c, o := realPinot(b), newOutlets(b)
			s := c.newStream(b, streamSpec{segmentRows: 80_000, keyed: c.upserts()})
			rows := make([]object, keys)
			for id := range int64(keys) {
				rows[id] = streamRow(id, day0+id*1000)
			}
			s.feed(b, rows...)
			s.awaitSealed(b, 2)
			d := c.startDecant(b, o.allow, withDefaultPace)
			source := s.name
			if kind == "view" {
				source = d.build(b, "AS "+hourlyTotals, s.name)
			}
			d.exec(b, "%s", o.toLake("lake", source))
			d.awaitSinks(b, "lake")
			commits := func() int {
				lists, _ := filepath.Glob(filepath.Join(o.folder, "lake", "metadata", "snap-*")) // The pattern is sound.
				return len(lists)
			}
			var delays []time.Duration
			for b.Loop() {
				row := streamRow(int64(len(delays))*37_001%keys, day0)
				row["version"] = 2 + len(delays)
				row["amount"] = 5000 + len(delays)
				before := commits()
				began := time.Now()
				s.produce(b, row)
				eventually(b, func() error { return unless(commits() > before, "no commit") })
				delays = append(delays, time.Since(began))
			}
			slices.Sort(delays)
			b.ReportMetric(delays[len(delays)/2].Seconds(), "s-median")
			b.ReportMetric(delays[len(delays)-1].Seconds(), "s-longest")
			if delays[len(delays)-1] > 30*time.Second {
				b.Errorf("a change took more than 30 s: %v", delays)
			}
		})
	}
}
