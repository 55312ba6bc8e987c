package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"decant/internal/app"
)

func withDefaultPace(config *app.Config) {
	defaults := app.Defaults("")
	config.PollInterval = defaults.PollInterval
	config.Debounce = defaults.Debounce
}

// BenchmarkSinkDelay times a row from its producer, through Pinot and a sink, to a
// consumer of the sink's topic. Decant has its default settings. Run it with -benchtime=40x.
func BenchmarkSinkDelay(b *testing.B) {
	c := realPinot(b)
	for _, size := range []struct{ groups, segmentRows int64 }{{100, 10}, {10_000, 10_000}} {
		b.Run(fmt.Sprintf("groups=%d", size.groups), func(b *testing.B) {
			s, o := c.newStream(b, streamSpec{segmentRows: int(size.segmentRows)}), newOutlets(b)
			rows := make([]object, size.groups)
			for i := range rows {
				rows[i] = streamRow(int64(i), day0)
			}
			s.feed(b, rows...)
			s.awaitSealed(b, int(size.groups/size.segmentRows))
			d := c.startDecant(b, o.allow, withDefaultPace)
			view := d.build(b, "AS SELECT DATETRUNC('DAY', ts) AS d, id, SUM(amount) AS total FROM %s GROUP BY d, id", s.name)
			began := time.Now()
			d.exec(b, "%s", o.toTopic("topic", view))
			d.awaitSinks(b, "topic")
			snapshot := time.Since(began)

			consumer, err := kgo.NewClient(kgo.SeedBrokers(o.broker), kgo.ConsumeTopics("topic"))
			must(b, err)
			defer consumer.Close()
			awaitKey(b, consumer, size.groups-1)
			var delays []time.Duration
			for id, random := size.groups, rand.New(rand.NewPCG(1, 1)); b.Loop(); id++ {
				time.Sleep(time.Duration(random.Int64N(int64(time.Second)))) // so that rows do not keep step with the sink
				began = time.Now()
				s.produce(b, streamRow(id, day0))
				awaitKey(b, consumer, id)
				delays = append(delays, time.Since(began))
			}
			slices.Sort(delays)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(snapshot.Seconds(), "snapshot-s")
			b.ReportMetric(delays[len(delays)/2].Seconds(), "median-s")
			b.ReportMetric(delays[len(delays)-1].Seconds(), "longest-s")
		})
	}
}

func awaitKey(t testing.TB, consumer *kgo.Client, id int64) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for ending := fmt.Sprintf(`"id":%d}`, id); ; {
		fetches := consumer.PollFetches(ctx)
		must(t, fetches.Err())
		if slices.ContainsFunc(fetches.Records(), func(r *kgo.Record) bool { return strings.HasSuffix(string(r.Key), ending) }) {
			return
		}
	}
}
