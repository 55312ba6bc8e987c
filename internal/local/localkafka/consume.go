package localkafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Cluster is the Kafka that serves the topic, which may hold others too.
func (t *Topic) Cluster() *kfake.Cluster { return t.cluster }

// Record is what a consumer sees of a record. A tombstone has no Value.
type Record struct {
	Key     string
	Value   []byte
	Headers map[string]string
}

// Replay consumes a topic from its start to its present end. Each partition's records
// are in their order. A topic that does not exist has none.
func Replay(ctx context.Context, cluster *kfake.Cluster, topic string) ([]Record, error) {
	ends := map[int32]int64{}
	for _, partition := range cluster.PartitionInfos(topic) {
		if partition.HighWatermark > partition.LogStartOffset {
			ends[partition.Partition] = partition.HighWatermark
		}
	}
	consumer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics(topic))
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	var records []Record
	for len(ends) > 0 {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for record := range fetches.RecordsAll() {
			headers := map[string]string{}
			for _, header := range record.Headers {
				headers[header.Key] = string(header.Value)
			}
			records = append(records, Record{string(record.Key), record.Value, headers})
			if record.Offset+1 >= ends[record.Partition] {
				delete(ends, record.Partition)
			}
		}
	}
	return records, nil
}
