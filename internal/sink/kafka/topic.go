// Package kafka keeps a compacted topic equal to a view or a table.
package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"decant/internal/pinot"
	"decant/internal/sink/feed"
)

// The headers of every record.
const (
	versionHeader = "decant-version"
	viewHeader    = "decant-view"
	bucketHeader  = "decant-bucket"
)

// topic is a Kafka topic as a target. Its mirror learns only from reading the topic,
// also of this sink's own records.
type topic struct {
	client  *kgo.Client
	name    string
	view    pinot.TableName
	allowed func(broker string) error
	now     func() time.Time

	mirror     *mirror // nil until the topic has been found
	id         [16]byte
	partitions []partition
	version    int64 // the highest that has been read or used
	// stamps are those of the buckets' last whole writes.
	stamps map[feed.Label]string
}

// Open gives a topic as the target for a view or a table.
func (b *Brokers) Open(brokers []string, name string, view pinot.TableName, now func() time.Time) (feed.Target, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(brokers...), kgo.Dialer(b.dial), kgo.ClientID("decant"), kgo.DisableClientMetrics(),
		kgo.RequestRetries(1), kgo.DefaultProduceTopic(name), kgo.ProducerLinger(0), kgo.MetadataMinAge(time.Second),
		// An idempotent producer cannot give up a record, and a repeated one does no harm.
		kgo.DisableIdempotentWrite(), kgo.RecordDeliveryTimeout(15 * time.Second),
	}
	if b.sasl != nil {
		options = append(options, kgo.SASL(b.sasl))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	return &topic{client: client, name: name, view: view, allowed: b.checkBroker, now: now, stamps: map[feed.Label]string{}}, nil
}

func (t *topic) Close() {
	t.client.Close()
	t.dropMirror()
}

func (t *topic) dropMirror() {
	if t.mirror != nil {
		t.mirror.close()
		t.mirror = nil
	}
}

func (t *topic) Holdings(ctx context.Context) (map[feed.Label]feed.Mark, error) {
	if err := t.catchUp(ctx); err != nil {
		return nil, err
	}
	return maps.Clone(t.mirror.marks), nil
}

// Final is empty, since a topic is a copy of the view and no archive. Compaction would
// never free the keys of rows that got no tombstone.
func (t *topic) Final(*feed.Listing, time.Time) ([]feed.Copy, error) { return nil, nil }

// Write publishes the rows that the topic lacks, and then tombstones for those that the
// bucket lacks. No tombstone is written unless all the rows have been read.
func (t *topic) Write(ctx context.Context, b *feed.Bucket) (written feed.Mark, err error) {
	if err := t.catchUp(ctx); err != nil { // another bucket may just have taken some of this one's keys
		return 0, err
	}
	// The clock keeps versions rising when the topic is lost, and the topic when the clock goes back.
	t.version = max(t.version+1, t.now().UnixMilli())
	out := &outbox{topic: t, headers: []kgo.RecordHeader{
		{Key: versionHeader, Value: strconv.AppendInt(nil, t.version, 10)},
		{Key: viewHeader, Value: []byte(t.view)},
		{Key: bucketHeader, Value: []byte(b.Label)},
	}}
	unchanged := t.stamps[b.Label] == b.Stamp
	seen := map[keyID]int{} // how many rows have had each key
	err = t.mirror.open(b.Label, func(held page) error {
		err := b.Read(ctx, func(row []pinot.Value) error {
			key := b.Layout.Key(row, b.Label, 1)
			value := b.Layout.Value(row)
			id := idOf(key)
			seen[id]++
			// A key may move between buckets. But if a bucket that has not changed has lost one, both have it.
			if b.Layout.Unique && (seen[id] > 1 || unchanged && held.heldElsewhere(id)) {
				return fmt.Errorf("several rows have the key %.200s; give the sink a KEY that tells them apart", key)
			}
			if seen[id] > 1 {
				key = b.Layout.Key(row, b.Label, seen[id])
				id = idOf(key)
				seen[id]++
			}
			hash := feed.MarkOf(key, value)
			written += hash
			if held.hash(id) == hash {
				return nil
			}
			return out.add(ctx, key, value)
		})
		for id, key := range held.keys {
			if err != nil {
				break
			} else if seen[id] == 0 {
				err = out.add(ctx, slices.Clone(key), nil)
			}
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	if err := out.flush(ctx); err != nil {
		return 0, err
	}
	t.stamps[b.Label] = b.Stamp
	return written, nil
}

func (t *topic) Remove(ctx context.Context, label feed.Label) error {
	_, err := t.Write(ctx, &feed.Bucket{Label: label, Read: func(context.Context, func([]pinot.Value) error) error { return nil }})
	delete(t.stamps, label)
	return err
}

// outbox sends records in batches.
type outbox struct {
	topic   *topic
	headers []kgo.RecordHeader
	records []*kgo.Record
	bytes   int
}

func (o *outbox) add(ctx context.Context, key, value []byte) error {
	const mostRecords, mostBytes = 5000, 8 << 20
	o.records = append(o.records, &kgo.Record{Key: key, Value: value, Headers: o.headers})
	o.bytes = o.bytes + len(key) + len(value)
	if len(o.records) < mostRecords && o.bytes < mostBytes {
		return nil
	}
	return o.flush(ctx)
}

func (o *outbox) flush(ctx context.Context) error {
	records := o.records
	o.records = nil
	o.bytes = 0
	if err := o.topic.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("write to topic %s: %w", o.topic.name, err)
	}
	return nil
}
