// Package localkafka runs an in-memory Kafka on loopback for a local Pinot to
// consume from, so that the demo and the tests need no Kafka installation.
package localkafka

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"decant/internal/pinot"
	"decant/internal/quirk"
)

// Topic is a running Kafka with one topic. It keeps every row until it is closed.
type Topic struct {
	name     string
	cluster  *kfake.Cluster
	producer *kgo.Client
}

// Start serves a topic on a free port.
func Start(name string, partitions int32) (*Topic, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, name))
	if err != nil {
		return nil, fmt.Errorf("start Kafka: %w", err)
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic(name),
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression())) // Pinot may lack the codecs
	if err != nil {
		cluster.Close()
		return nil, fmt.Errorf("connect to Kafka: %w", err)
	}
	return &Topic{name: name, cluster: cluster, producer: producer}, nil
}

// Close stops the Kafka.
func (t *Topic) Close() {
	t.producer.Close()
	t.cluster.Close()
}

// Produce appends rows as JSON, and returns once they can be consumed. Rows that
// agree in the column key share a partition, as upserts need; key may be empty.
func (t *Topic) Produce(ctx context.Context, key string, rows ...map[string]any) error {
	records := make([]*kgo.Record, len(rows))
	for i, row := range rows {
		value, err := json.Marshal(row)
		if err != nil {
			return err
		}
		records[i] = &kgo.Record{Value: value}
		if key != "" {
			records[i].Key = fmt.Append(nil, row[key])
		}
	}
	return t.producer.ProduceSync(ctx, records...).FirstErr()
}

// StreamConfigs is the streamConfigs of a REALTIME table that reads the topic from
// its start, and commits a segment every segmentRows rows.
func (t *Topic) StreamConfigs(release pinot.Release, segmentRows int) map[string]string {
	factory, decoder := "stream.kafka20.KafkaConsumerFactory", "stream.kafka.KafkaJSONMessageDecoder"
	if release.Has(quirk.HasKafka3Plugin) {
		factory, decoder = "stream.kafka30.KafkaConsumerFactory", "inputformat.json.JSONMessageDecoder"
	}
	const plugin = "org.apache.pinot.plugin."
	return map[string]string{
		"streamType":                                   "kafka",
		"stream.kafka.topic.name":                      t.name,
		"stream.kafka.broker.list":                     t.cluster.ListenAddrs()[0],
		"stream.kafka.consumer.type":                   "lowlevel",
		"stream.kafka.consumer.factory.class.name":     plugin + factory,
		"stream.kafka.decoder.class.name":              plugin + decoder,
		"stream.kafka.consumer.prop.auto.offset.reset": "smallest",
		"stream.kafka.fetch.timeout.millis":            "500", // a consumer stops only between fetches
		"realtime.segment.flush.threshold.rows":        strconv.Itoa(segmentRows),
		"realtime.segment.flush.threshold.time":        "24h",
	}
}
