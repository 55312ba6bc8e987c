package sink

import (
	"context"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sink/allow"
	"decant/internal/sink/feed"
	"decant/internal/sink/iceberg"
	"decant/internal/sink/kafka"
	"decant/internal/sink/parquet"
	"decant/internal/timerange"
)

// Targets is where the operator lets sinks write. The zero value allows nothing.
type Targets struct {
	Brokers kafka.Brokers
	Folders allow.Folders
	Lakes   iceberg.Access
}

// writer brings one target up to date, a round at a time.
type writer interface {
	Round(ctx context.Context) error
	// Pause is the wait before the next round, given the usual one.
	Pause(interval time.Duration) time.Duration
	// Progress gives a time before which every change has been written, and whether the target has ever held all the rows.
	Progress() (synced timerange.Instant, caughtUp bool)
	Close()
}

// check says why a sink may not run on this instance, or gives nil.
func (t *Targets) check(sink catalog.Sink) error {
	switch {
	case sink.Iceberg:
		return t.Lakes.Check(sink)
	case sink.Path != "":
		return t.Folders.Check(sink.Path)
	}
	return t.Brokers.Check(sink.Brokers, sink.Topic)
}

// open takes the name of what the sink reads, where that has its rows from, and a time before which every change has been written.
func (t *Targets) open(sink catalog.Sink, name pinot.TableName, origin string, from feed.Source, now func() time.Time, synced timerange.Instant) (writer, error) {
	switch {
	case sink.Iceberg:
		return iceberg.New(iceberg.Config{Access: &t.Lakes, Sink: sink, Name: name, Origin: origin, Source: from, Synced: synced, Now: now}), nil
	case sink.Path != "":
		return feed.NewFollower(from, parquet.Open(t.Folders, sink.Path, name), now, synced), nil
	}
	topic, err := t.Brokers.Open(sink.Brokers, sink.Topic, name, now)
	if err != nil {
		return nil, err
	}
	return feed.NewFollower(from, topic, now, synced), nil
}
