package sink

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"decant/internal/local/localkafka"
	"decant/internal/pinot"
)

type kafka struct {
	*kfake.Cluster
	targets *Targets
}

func startKafka(t *testing.T, options ...kfake.Opt) kafka {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(2), kfake.DefaultNumPartitions(3))...)
	must(t, err)
	t.Cleanup(cluster.Close)
	k := kafka{cluster, &Targets{}}
	for _, address := range cluster.ListenAddrs() {
		must(t, k.targets.AllowBroker(address))
	}
	return k
}

func (k kafka) open(t failer, name string, view *fakeView) *topic {
	to, err := k.targets.openTopic(k.ListenAddrs()[:1], name, "v", view.clock)
	must(t, err)
	return to
}

func (k kafka) replay(t failer, name string) []localkafka.Record {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	records, err := localkafka.Replay(ctx, k.Cluster, name)
	must(t, err)
	return records
}

// converged checks both kinds of consumer: one that takes each key's last record, and
// one that takes its highest version.
func converged(t failer, records []localkafka.Record, want map[string]string) {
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
	k, view := startKafka(t), newFakeView(map[group]int64{{0, 0}: 1, {0, 1}: 2, {1, 0}: 3, {2, 0}: 4})
	to := k.open(t, "out", view)
	defer func() { to.close() }()
	f, total := view.follow(to), 0
	step := func(what string, wantNew int) {
		t.Helper()
		must(t, f.round(t.Context()))
		records := k.replay(t, "out")
		if total += wantNew; len(records) != total {
			t.Fatalf("after %s the topic has %d records, want %d", what, len(records), total)
		}
		converged(t, records, view.records())
	}
	step("the snapshot", 4)
	if policy := k.TopicInfo("out").Configs["cleanup.policy"]; policy == nil || *policy != "compact" {
		t.Errorf("the topic was not created compacted")
	}
	view.takeReads()
	if step("no change", 0); len(view.takeReads()) > 0 {
		t.Errorf("buckets that had not changed were read")
	}
	view.totals[group{0, 1}] = 5
	step("an update", 1)
	delete(view.totals, group{0, 0})
	step("the end of a row", 1)

	to.close()
	delete(view.totals, group{2, 0})
	view.now = view.now.Add(-time.Hour)
	to = k.open(t, "out", view)
	f = view.follow(to)
	step("the end of a bucket, and a restart with a clock that is behind", 1)

	view.width = 7
	step("a change of the buckets", 1) // day 1's row moves, with no tombstone
}

func TestNoTombstoneOnDoubt(t *testing.T) {
	k, view := startKafka(t), newFakeView(map[group]int64{{0, 0}: 1, {0, 1}: 2, {1, 0}: 3})
	to := k.open(t, "out", view)
	defer to.close()
	f, before := view.follow(to), view.records()
	must(t, f.round(t.Context()))

	view.totals[group{0, 2}], view.broken = 9, 0
	if err := f.round(t.Context()); !errors.Is(err, errBroken) {
		t.Errorf("a read that broke off gives %v", err)
	}
	converged(t, k.replay(t, "out"), before)

	view.totals, view.broken, view.partial = nil, -1, true
	must(t, f.round(t.Context()))
	converged(t, k.replay(t, "out"), before)
}

func TestTopicConverges(t *testing.T) {
	k, topics := startKafka(t), 0
	rapid.Check(t, func(t *rapid.T) {
		topics++
		name, view, ctx := fmt.Sprint("out", topics), newFakeView(map[group]int64{}), context.Background()
		to := k.open(t, name, view)
		defer func() { to.close() }()
		f := view.follow(to)
		anyGroup := func(t *rapid.T) group {
			return group{rapid.Int64Range(0, 3).Draw(t, "day"), rapid.Int64Range(0, 1).Draw(t, "kind")}
		}
		var history []localkafka.Record
		t.Repeat(map[string]func(*rapid.T){
			"set":     func(t *rapid.T) { view.totals[anyGroup(t)] = rapid.Int64Range(0, 2).Draw(t, "total") },
			"delete":  func(t *rapid.T) { delete(view.totals, anyGroup(t)) },
			"replace": func(t *rapid.T) { view.width = rapid.Int64Range(1, 3).Draw(t, "width") },
			"break":   func(t *rapid.T) { view.broken = rapid.Int64Range(-1, 3).Draw(t, "day") },
			"round": func(t *rapid.T) {
				if view.now = view.now.Add(time.Second); f.round(ctx) == nil {
					history = append(history, k.replay(t, name)...)
				}
			},
			"crash": func(t *rapid.T) {
				to.close()
				to = k.open(t, name, view)
				f = view.follow(to)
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
		view.broken = -1
		must(t, f.round(ctx))
		must(t, f.round(ctx))
		converged(t, k.replay(t, name), view.records())
		view.takeReads()
		if must(t, f.round(ctx)); len(view.reads) > 0 {
			t.Fatalf("the sink has not come to rest: it read days %v", view.reads)
		}
	})
}

func TestTopicIsRestored(t *testing.T) {
	k, view := startKafka(t), newFakeView(map[group]int64{})
	for i := range int64(12_000) { // several batches and transactions
		view.totals[group{i % 2, i}] = i
	}
	to := k.open(t, "out", view)
	defer func() { to.close() }()
	f := view.follow(to)
	must(t, f.round(t.Context()))

	must(t, k.DeleteTopic("out"))
	must(t, f.round(t.Context()))
	converged(t, k.replay(t, "out"), view.records())

	delete(view.totals, group{0, 0})
	view.totals[group{1, 1}]++
	must(t, f.round(t.Context()))
	k.Compact()
	k.ShufflePartitionLeaders()
	before := len(k.replay(t, "out"))
	to.close()
	to = k.open(t, "out", view)
	must(t, view.follow(to).round(t.Context()))
	records := k.replay(t, "out")
	if converged(t, records, view.records()); len(records) != before {
		t.Errorf("a restart on a compacted topic wrote %d records", len(records)-before)
	}
}

func TestEqualRowsKeepTheirNumber(t *testing.T) {
	k, view := startKafka(t), newFakeView(nil)
	to := k.open(t, "out", view)
	defer to.close()
	for _, copies := range []int{3, 1} {
		_, err := to.write(t.Context(), &bucket{layout: fakeLayout, read: func(_ context.Context, emit func([]pinot.Value) error) (err error) {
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

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want an error with %q", err, phrase)
	}
}

func TestAnothersTopicIsLeftAlone(t *testing.T) {
	k, view := startKafka(t, kfake.SeedTopics(1, "theirs")), newFakeView(map[group]int64{{0, 0}: 1})
	to := k.open(t, "theirs", view)
	defer to.close()
	must(t, to.client.ProduceSync(t.Context(), kgo.KeyStringRecord("order", "{}")).FirstErr())
	wantError(t, view.follow(to).round(t.Context()), "is not from view v")

	first, second := k.open(t, "shared", view), k.open(t, "shared", view)
	defer first.close()
	defer second.close()
	second.view = "other"
	must(t, view.follow(first).round(t.Context()))
	wantError(t, view.follow(second).round(t.Context()), "is not from view other")
	if len(k.replay(t, "theirs")) != 1 || len(k.replay(t, "shared")) != 1 {
		t.Error("the sink wrote to a topic that is not its own")
	}
}

func TestEveryBrokerMustBeAllowed(t *testing.T) {
	k, view := startKafka(t), newFakeView(map[group]int64{{0, 0}: 1})
	k.targets.brokers = k.targets.brokers[:1]
	to := k.open(t, "out", view)
	defer to.close()
	refusal := "broker " + k.ListenAddrs()[1] + " is not allowed"
	wantError(t, view.follow(to).round(t.Context()), refusal)
	_, err := k.targets.dial(t.Context(), "tcp", k.ListenAddrs()[1])
	if wantError(t, err, refusal); k.TopicInfo("out") != nil {
		t.Error("the topic was created")
	}
}

func TestTLSAndSASL(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate for the loopback address
	lender.Close()
	k := startKafka(t, kfake.TLS(&tls.Config{Certificates: lender.TLS.Certificates}), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "decant", "a:b"))
	view, trusting := newFakeView(map[group]int64{{0, 0}: 1}), lender.Client().Transport.(*http.Transport).TLSClientConfig
	try := func(config *tls.Config, credentials string) error {
		k.targets.UseTLS(config)
		must(t, k.targets.UseSASL(credentials))
		to := k.open(t, "out", view)
		defer to.close()
		return view.follow(to).round(t.Context())
	}
	wantError(t, try(&tls.Config{}, "scram-sha-512:decant:a:b"), "certificate")
	if err := try(trusting, "scram-sha-512:decant:wrong"); err == nil {
		t.Error("a wrong password was taken")
	}
	must(t, try(trusting, "scram-sha-512:decant:a:b\n"))
	wantError(t, k.targets.UseSASL("decant:secret"), "mechanism:user:password")
}

func TestSilentBrokerDoesNotHoldUpTheEnd(t *testing.T) {
	k, view := startKafka(t), newFakeView(map[group]int64{{0, 0}: 1})
	to := k.open(t, "out", view)
	defer to.close()
	ctx, end := context.WithCancel(t.Context())
	k.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		end()
		return nil, nil, true // with no answer
	})
	if err := view.follow(to).round(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the write cut short", err)
	}
}

func TestGoneBucketIsRemovedWhileAnotherFails(t *testing.T) {
	k, view := startKafka(t), newFakeView(map[group]int64{{0, 0}: 1, {1, 0}: 1})
	to := k.open(t, "out", view)
	defer to.close()
	f := view.follow(to)
	must(t, f.round(t.Context()))
	view.totals, view.broken = map[group]int64{{1, 0}: 2}, 1
	wantError(t, f.round(t.Context()), errBroken.Error())
	view.totals[group{1, 0}] = 1
	converged(t, k.replay(t, "out"), view.records())
}
