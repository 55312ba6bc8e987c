package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"decant/internal/local/localkafka"
	"decant/internal/pinot"
	"decant/internal/sink/feed"
	"decant/internal/sink/feed/feedtest"
)

// TestMain fixes the seed of the property test. Pass -rapid.seed=0 for a random one.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "40", "rapid.nofailfile": "true"} {
		_ = flag.Set(name, value) // rapid defines them all
	}
	goleak.VerifyTestMain(m)
}

var (
	must      = feedtest.Must
	wantError = feedtest.WantError
)

type kafka struct {
	*kfake.Cluster
	targets *Brokers
}

func startKafka(t *testing.T, options ...kfake.Opt) kafka {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(2), kfake.DefaultNumPartitions(3))...)
	must(t, err)
	t.Cleanup(cluster.Close)
	k := kafka{cluster, &Brokers{}}
	for _, address := range cluster.ListenAddrs() {
		must(t, k.targets.Allow(address))
	}
	return k
}

func (k kafka) open(t feedtest.Failer, name string, view *feedtest.View) *topic {
	to, err := k.targets.Open(k.ListenAddrs()[:1], name, "v", view.Clock)
	must(t, err)
	return to.(*topic)
}

func (k kafka) replay(t feedtest.Failer, name string) []localkafka.Record {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	records, err := localkafka.Replay(ctx, k.Cluster, name)
	must(t, err)
	return records
}

// converged checks both kinds of consumer: one that takes each key's last record, and
// one that takes its highest version.
func converged(t feedtest.Failer, records []localkafka.Record, want map[string]string) {
	t.Helper()
	byOrder, byVersion, versions := map[string]string{}, map[string]string{}, map[string]int64{}
	for _, record := range records {
		version, err := strconv.ParseInt(record.Headers["decant-version"], 10, 64)
		must(t, err)
		if byOrder[record.Key] = string(record.Value); version > versions[record.Key] {
			byVersion[record.Key], versions[record.Key] = string(record.Value), version
		}
	}
	for _, got := range []map[string]string{byOrder, byVersion} {
		if maps.DeleteFunc(got, func(_, value string) bool { return value == "" }); !maps.Equal(got, want) {
			t.Fatalf("the topic holds %v, want %v", got, want)
		}
	}
}

func TestTopicGetsOnlyChanges(t *testing.T) {
	k, view := startKafka(t), feedtest.NewView(map[feedtest.Group]int64{{0, 0}: 1, {0, 1}: 2, {1, 0}: 3, {2, 0}: 4})
	to := k.open(t, "out", view)
	defer func() { to.Close() }()
	f, total := view.Follow(to), 0
	step := func(what string, wantNew int) {
		t.Helper()
		must(t, f.Round(t.Context()))
		records := k.replay(t, "out")
		if total += wantNew; len(records) != total {
			t.Fatalf("after %s the topic has %d records, want %d", what, len(records), total)
		}
		converged(t, records, view.Records())
	}
	step("the snapshot", 4)
	if policy := k.TopicInfo("out").Configs["cleanup.policy"]; policy == nil || *policy != "compact" {
		t.Errorf("the topic was not created compacted")
	}
	view.TakeReads()
	if step("no change", 0); len(view.TakeReads()) > 0 {
		t.Errorf("buckets that had not changed were read")
	}
	view.Totals[feedtest.Group{0, 1}] = 5
	step("an update", 1)
	delete(view.Totals, feedtest.Group{0, 0})
	step("the end of a row", 1)

	to.Close()
	delete(view.Totals, feedtest.Group{2, 0})
	view.Now = view.Now.Add(-time.Hour)
	to = k.open(t, "out", view)
	f = view.Follow(to)
	step("the end of a bucket, and a restart with a clock that is behind", 1)

	view.Width = 7
	step("a change of the buckets", 1) // day 1's row moves, with no tombstone
}

func TestNoTombstoneOnDoubt(t *testing.T) {
	k, view := startKafka(t), feedtest.NewView(map[feedtest.Group]int64{{0, 0}: 1, {0, 1}: 2, {1, 0}: 3})
	to := k.open(t, "out", view)
	defer to.Close()
	f, before := view.Follow(to), view.Records()
	must(t, f.Round(t.Context()))

	view.Totals[feedtest.Group{0, 2}], view.Broken = 9, 0
	if err := f.Round(t.Context()); !errors.Is(err, feedtest.ErrBroken) {
		t.Errorf("a read that broke off gives %v", err)
	}
	converged(t, k.replay(t, "out"), before)

	view.Totals, view.Broken, view.Partial = nil, -1, true
	must(t, f.Round(t.Context()))
	converged(t, k.replay(t, "out"), before)
}

func TestTopicConverges(t *testing.T) {
	k, topics := startKafka(t), 0
	rapid.Check(t, func(t *rapid.T) {
		topics++
		name, view, ctx := fmt.Sprint("out", topics), feedtest.NewView(map[feedtest.Group]int64{}), context.Background()
		to := k.open(t, name, view)
		defer func() { to.Close() }()
		f := view.Follow(to)
		anyGroup := func(t *rapid.T) feedtest.Group {
			return feedtest.Group{rapid.Int64Range(0, 3).Draw(t, "day"), rapid.Int64Range(0, 1).Draw(t, "kind")}
		}
		var history []localkafka.Record
		t.Repeat(map[string]func(*rapid.T){
			"set":     func(t *rapid.T) { view.Totals[anyGroup(t)] = rapid.Int64Range(0, 2).Draw(t, "total") },
			"delete":  func(t *rapid.T) { delete(view.Totals, anyGroup(t)) },
			"replace": func(t *rapid.T) { view.Width = rapid.Int64Range(1, 3).Draw(t, "width") },
			"break":   func(t *rapid.T) { view.Broken = rapid.Int64Range(-1, 3).Draw(t, "day") },
			"round": func(t *rapid.T) {
				if view.Now = view.Now.Add(time.Second); f.Round(ctx) == nil {
					history = append(history, k.replay(t, name)...)
				}
			},
			"crash": func(t *rapid.T) {
				to.Close()
				to = k.open(t, name, view)
				f = view.Follow(to)
			},
			"a record arrives again, late": func(t *rapid.T) {
				if len(history) == 0 {
					t.Skip("there is none")
				}
				late := rapid.SampledFrom(history).Draw(t, "record")
				record := &kgo.Record{Key: []byte(late.Key), Value: late.Value}
				for key, value := range late.Headers {
					record.Headers = append(record.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
				}
				must(t, to.client.ProduceSync(ctx, record).FirstErr())
			},
		})
		view.Broken = -1
		must(t, f.Round(ctx))
		must(t, f.Round(ctx))
		converged(t, k.replay(t, name), view.Records())
		view.TakeReads()
		if must(t, f.Round(ctx)); len(view.Reads) > 0 {
			t.Fatalf("the sink has not come to rest: it read days %v", view.Reads)
		}
	})
}

func TestTopicIsRestored(t *testing.T) {
	k, view := startKafka(t), feedtest.NewView(map[feedtest.Group]int64{})
	for i := range int64(12_000) { // several batches and transactions
		view.Totals[feedtest.Group{i % 2, i}] = i
	}
	to := k.open(t, "out", view)
	defer func() { to.Close() }()
	f := view.Follow(to)
	must(t, f.Round(t.Context()))

	must(t, k.DeleteTopic("out"))
	must(t, f.Round(t.Context()))
	converged(t, k.replay(t, "out"), view.Records())

	delete(view.Totals, feedtest.Group{0, 0})
	view.Totals[feedtest.Group{1, 1}]++
	must(t, f.Round(t.Context()))
	k.Compact()
	k.ShufflePartitionLeaders()
	before := len(k.replay(t, "out"))
	to.Close()
	to = k.open(t, "out", view)
	must(t, view.Follow(to).Round(t.Context()))
	records := k.replay(t, "out")
	if converged(t, records, view.Records()); len(records) != before {
		t.Errorf("a restart on a compacted topic wrote %d records", len(records)-before)
	}
}

func TestEqualRowsKeepTheirNumber(t *testing.T) {
	k, view := startKafka(t), feedtest.NewView(nil)
	to := k.open(t, "out", view)
	defer to.Close()
	for _, copies := range []int{3, 1} {
		_, err := to.Write(t.Context(), &feed.Bucket{Label: feed.LabelAt(0), Layout: feedtest.Layout, Read: func(_ context.Context, emit func([]pinot.Value) error) (err error) {
			for range copies {
				err = errors.Join(err, emit([]pinot.Value{pinot.Whole(0), {}, pinot.Whole(7)}))
			}
			return err
		}})
		must(t, err)
		const value = `{"day":0,"kind":null,"total":7}`
		want := map[string]string{`{"day":0,"kind":null}`: value}
		for number := 2; number <= copies; number++ {
			want[fmt.Sprintf(`{"day":0,"kind":null,"decant_copy":%d}`, number)] = value
		}
		converged(t, k.replay(t, "out"), want)
	}
}

func TestAnothersTopicIsLeftAlone(t *testing.T) {
	k, view := startKafka(t, kfake.SeedTopics(1, "theirs")), feedtest.NewView(map[feedtest.Group]int64{{0, 0}: 1})
	to := k.open(t, "theirs", view)
	defer to.Close()
	must(t, to.client.ProduceSync(t.Context(), kgo.KeyStringRecord("order", "{}")).FirstErr())
	wantError(t, view.Follow(to).Round(t.Context()), "is not from v")

	first, second := k.open(t, "shared", view), k.open(t, "shared", view)
	defer first.Close()
	defer second.Close()
	second.view = "other"
	must(t, view.Follow(first).Round(t.Context()))
	wantError(t, view.Follow(second).Round(t.Context()), "is not from other")
	if len(k.replay(t, "theirs")) != 1 || len(k.replay(t, "shared")) != 1 {
		t.Error("the sink wrote to a topic that is not its own")
	}
}

func TestEveryBrokerMustBeAllowed(t *testing.T) {
	k, view := startKafka(t), feedtest.NewView(map[feedtest.Group]int64{{0, 0}: 1})
	k.targets.allowed = k.targets.allowed[:1]
	to := k.open(t, "out", view)
	defer to.Close()
	refusal := "broker " + k.ListenAddrs()[1] + " is not allowed"
	wantError(t, view.Follow(to).Round(t.Context()), refusal)
	_, err := k.targets.dial(t.Context(), "tcp", k.ListenAddrs()[1])
	if wantError(t, err, refusal); k.TopicInfo("out") != nil {
		t.Error("the topic was created")
	}
}

func TestTLSAndSASL(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate for the loopback address
	lender.Close()
	k := startKafka(t, kfake.TLS(&tls.Config{Certificates: lender.TLS.Certificates}), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "decant", "a:b"))
	view, trusting := feedtest.NewView(map[feedtest.Group]int64{{0, 0}: 1}), lender.Client().Transport.(*http.Transport).TLSClientConfig
	try := func(config *tls.Config, credentials string) error {
		k.targets.UseTLS(config)
		must(t, k.targets.UseSASL(credentials))
		to := k.open(t, "out", view)
		defer to.Close()
		return view.Follow(to).Round(t.Context())
	}
	wantError(t, try(&tls.Config{}, "scram-sha-512:decant:a:b"), "certificate")
	if err := try(trusting, "scram-sha-512:decant:wrong"); err == nil {
		t.Error("a wrong password was taken")
	}
	must(t, try(trusting, "scram-sha-512:decant:a:b\n"))
	wantError(t, k.targets.UseSASL("decant:secret"), "mechanism:user:password")
}

func TestSilentBrokerDoesNotHoldUpTheEnd(t *testing.T) {
	k, view := startKafka(t), feedtest.NewView(map[feedtest.Group]int64{{0, 0}: 1})
	to := k.open(t, "out", view)
	defer to.Close()
	ctx, end := context.WithCancel(t.Context())
	k.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		end()
		return nil, nil, true // with no answer
	})
	if err := view.Follow(to).Round(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the write cut short", err)
	}
}

func TestGoneBucketIsRemovedWhileAnotherFails(t *testing.T) {
	k, view := startKafka(t), feedtest.NewView(map[feedtest.Group]int64{{0, 0}: 1, {1, 0}: 1})
	to := k.open(t, "out", view)
	defer to.Close()
	f := view.Follow(to)
	must(t, f.Round(t.Context()))
	view.Totals, view.Broken = map[feedtest.Group]int64{{1, 0}: 2}, 1
	wantError(t, f.Round(t.Context()), feedtest.ErrBroken.Error())
	view.Totals[feedtest.Group{1, 0}] = 1
	converged(t, k.replay(t, "out"), view.Records())
}

func TestChosenKey(t *testing.T) {
	k := startKafka(t)
	view := feedtest.NewView(map[feedtest.Group]int64{{0, 0}: 1, {1, 1}: 2})
	keyed, err := view.Layout.KeyedBy([]string{"KIND"})
	must(t, err)
	view.Layout = keyed
	to := k.open(t, "out", view)
	defer to.Close()
	f := view.Follow(to)
	must(t, f.Round(t.Context()))

	view.Totals = map[feedtest.Group]int64{{2, 0}: 3, {1, 1}: 2}
	must(t, f.Round(t.Context()))
	want := map[string]string{`{"kind":0}`: `{"day":2,"kind":0,"total":3}`, `{"kind":1}`: `{"day":1,"kind":1,"total":2}`}
	converged(t, k.replay(t, "out"), want)
	if records := k.replay(t, "out"); len(records) != 3 {
		t.Errorf("a key that moved to another bucket left the records %v", records)
	}

	view.Totals[feedtest.Group{3, 1}] = 9
	must(t, f.Round(t.Context())) // It could be a move until the other bucket has been read again.
	wantError(t, f.Round(t.Context()), `several rows have the key {"kind":1}`)
	delete(view.Totals, feedtest.Group{3, 1})
	_ = f.Round(t.Context()) // which removes the bucket that took the key
	must(t, f.Round(t.Context()))
	converged(t, k.replay(t, "out"), want)

	view.Width = 7
	view.Totals[feedtest.Group{3, 1}] = 9
	wantError(t, f.Round(t.Context()), `several rows have the key {"kind":1}`)
}
