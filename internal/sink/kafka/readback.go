package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"decant/internal/pinot"
	"decant/internal/sink/feed"
)

// partition is how far one partition has been read.
type partition struct {
	next    int64
	version int64 // the highest in it
}

// catchUp reads the topic to its end. It sends the fetches itself, since a consumer
// cannot tell the end of a partition whose last records were compacted away.
func (t *topic) catchUp(ctx context.Context) error {
	found, err := t.describe(ctx)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		err = t.create(ctx)
		if err == nil {
			found, err = t.describe(ctx)
		}
	}
	if err == nil && (t.mirror == nil || found.TopicID != t.id || len(found.Partitions) != len(t.partitions)) {
		err = t.rewind(ctx, found)
	}
	led := map[int32][]int32{}
	for _, p := range found.Partitions {
		led[p.Leader] = append(led[p.Leader], p.Partition)
	}
	for leader, behind := range led {
		for err == nil && len(behind) > 0 {
			behind, err = t.fetch(ctx, leader, behind)
		}
	}
	if err != nil {
		return fmt.Errorf("topic %s: %w", t.name, err)
	}
	return nil
}

func (t *topic) describe(ctx context.Context) (found kmsg.MetadataResponseTopic, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.name}}
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return found, err
	}
	for _, broker := range response.Brokers {
		if err := t.allowed(net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))); err != nil {
			return found, fmt.Errorf("the cluster names another broker: %w", err)
		}
	}
	if len(response.Topics) != 1 {
		return found, errors.New("the broker did not describe it")
	}
	found = response.Topics[0]
	if slices.ContainsFunc(found.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader < 0 }) {
		return found, kerr.LeaderNotAvailable
	}
	return found, kerr.ErrorForCode(found.ErrorCode)
}

// create makes a compacted topic, with the cluster's default partitions and replicas.
func (t *topic) create(ctx context.Context) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: t.name, NumPartitions: -1, ReplicationFactor: -1,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "cleanup.policy", Value: new("compact")}},
	}}
	response, err := request.RequestWith(ctx, t.client)
	if err == nil && len(response.Topics) > 0 {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("it does not exist, and creating it failed: %w", err)
	}
	return nil
}

// rewind starts an empty mirror at the topic's first records.
func (t *topic) rewind(ctx context.Context, found kmsg.MetadataResponseTopic) error {
	t.dropMirror()
	t.client.PurgeTopicsFromProducing(t.name) // it may be another topic of the same name
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: t.name}}
	for _, p := range found.Partitions {
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition = p.Partition
		asked.Timestamp = -2 // the earliest
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, asked)
	}
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	t.id = found.TopicID
	t.partitions = make([]partition, len(found.Partitions))
	for _, listed := range response.Topics {
		for _, p := range listed.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return err
			}
			t.partitions[p.Partition].next = p.Offset
		}
	}
	t.mirror, err = newMirror()
	return err
}

// fetch reads some of a broker's partitions once, and gives those that have more.
func (t *topic) fetch(ctx context.Context, leader int32, partitions []int32) (behind []int32, err error) {
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes = 8 << 20
	request.SessionEpoch = -1 // no session
	request.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: t.id}}
	for _, number := range partitions {
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition = number
		asked.FetchOffset = t.partitions[number].next
		asked.PartitionMaxBytes = 1 << 20
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, asked)
	}
	response, err := request.RequestWith(ctx, t.client.Broker(int(leader)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	progressed := false
	for _, fetched := range response.Topics {
		for i := range fetched.Partitions {
			raw := &fetched.Partitions[i]
			at := &t.partitions[raw.Partition]
			from := at.next
			if err := t.takeIn(raw, at); err != nil {
				return nil, err
			}
			progressed = progressed || at.next > from
			if at.next < raw.HighWatermark {
				behind = append(behind, raw.Partition)
			}
		}
	}
	if !progressed { // the broker has nothing more, whatever the offsets say
		return nil, nil
	}
	return behind, nil
}

// takeIn applies a partition's records to the mirror.
func (t *topic) takeIn(raw *kmsg.FetchResponseTopicPartition, at *partition) error {
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: at.next, Partition: raw.Partition}, raw, kgo.DefaultDecompressor(), nil)
	if errors.Is(fetched.Err, kerr.OffsetOutOfRange) {
		t.dropMirror() // records are gone
	}
	if fetched.Err != nil {
		return fetched.Err
	}
	entries := make([]entry, len(fetched.Records))
	highest := at.version
	for i, record := range fetched.Records {
		e, version, err := t.decode(record)
		if err != nil {
			return err
		}
		if version < highest {
			// It was written late. A consumer that goes by versions ignores it, and one that goes by order does not.
			e.hash = feed.Doubtful
		}
		entries[i] = e
		highest = max(highest, version)
	}
	// A transaction's time grows with the square of the keys that it adds to one place.
	for some := range slices.Chunk(entries, 2000) {
		if err := t.mirror.apply(some); err != nil {
			t.dropMirror()
			return fmt.Errorf("write the scratch file: %w", err)
		}
	}
	*at = partition{max(at.next, next), highest}
	t.version = max(t.version, highest)
	return nil
}

// decode refuses a record that is not this sink's, since the sink would delete its key.
func (t *topic) decode(record *kgo.Record) (e entry, version int64, err error) {
	headers := map[string]string{}
	for _, header := range record.Headers {
		headers[header.Key] = string(header.Value)
	}
	version, err = strconv.ParseInt(headers[versionHeader], 10, 64)
	bucket := feed.Label(headers[bucketHeader])
	if err != nil || !bucket.Valid() || pinot.TableName(headers[viewHeader]).Fold() != t.view.Fold() {
		return e, 0, fmt.Errorf("the record at offset %d of partition %d is not from %s; give the sink a topic of its own", record.Offset, record.Partition, t.view)
	}
	e = entry{key: record.Key, bucket: bucket}
	if record.Value != nil {
		e.hash = feed.MarkOf(record.Key, record.Value)
	}
	return e, version, nil
}
