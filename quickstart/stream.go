package quickstart

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"decant/internal/clock"
	"decant/internal/local/calls"
	"decant/internal/local/localkafka"
)

const (
	liveTable = "cdr_events_live"
	liveView  = "cdr_events_live_hourly"

	createLiveView = `CREATE MATERIALIZED VIEW cdr_events_live_hourly
AS SELECT DATE_TRUNC('HOUR', callstarttimemillis) AS start_hour, on_off_net, COUNT(*) AS calls, SUM(duration) AS seconds
FROM cdr_events_live GROUP BY start_hour, on_off_net`

	liveTotals = "SELECT COUNT(*) AS calls, SUM(duration) AS seconds FROM cdr_events_live"

	segmentRows = 5_000
	// historyRows fill two segments, for the view to be built from.
	historyRows = 2*segmentRows + 100
	// While the demo serves, calls trickle in until there are mostLiveRows, since
	// the Kafka keeps them all in memory.
	callsPerSecond, mostLiveRows = 10, 100_000
)

// stream feeds the realtime table.
type stream struct {
	topic *localkafka.Topic
	sent  int64
}

// send produces n calls that started within the last while.
func (s *stream) send(ctx context.Context, n int, while time.Duration) error {
	now := time.Now()
	var rows []map[string]any
	for record := range (calls.Generator{Seed: 3}).Records(n, now.Add(-while), now) {
		rows = append(rows, record.Row())
	}
	s.sent += int64(n)
	return s.topic.Produce(ctx, "", rows...)
}

func isLocal(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func (d *demo) showStream(ctx context.Context) error {
	if !isLocal(d.cluster.Controller.Hostname()) {
		d.say("\n5. The live stream is skipped: a Pinot on another host cannot reach the demo's Kafka.")
		return nil
	}
	topic, err := localkafka.Start(liveTable, 1)
	if err != nil {
		return err
	}
	d.atEnd(topic.Close)
	_, err = d.createTable(ctx, liveTable, calls.Settings{"streamConfigs": topic.StreamConfigs(d.release, segmentRows)})
	if err != nil && d.borrowed() && ctx.Err() == nil {
		// A controller on loopback may still be in a container, or behind a tunnel.
		d.say("\n5. The live stream is skipped, since this Pinot cannot take it: %v", err)
		return nil
	} else if err != nil {
		return err
	}
	d.stream = &stream{topic: topic}
	d.say("\n5. Streaming calls from Kafka into %s, which has a view too\n\n%s\n", liveTable, indent(liveTotals))
	if err := d.buildLiveView(ctx); err != nil {
		return err
	}
	return d.watchTotals(ctx)
}

func (d *demo) buildLiveView(ctx context.Context) error {
	if err := d.stream.send(ctx, historyRows, 36*time.Hour); err != nil {
		return err
	}
	if _, err := d.quietTotals(ctx); err != nil { // a new table fails queries until a server has it
		return err
	}
	if err := d.execute(ctx, createLiveView); err != nil {
		return err
	}
	return await(ctx, "the live view to answer", func() (bool, error) {
		if err := d.refresh(ctx, liveView); err != nil {
			return false, err
		}
		totals, err := d.quietTotals(ctx)
		return err == nil && totals.decant.Rewritten(), err
	})
}

func (d *demo) watchTotals(ctx context.Context) error {
	const layout = "  %12s %12s   %12s %12s %14s"
	d.say("  %25s   %25s", "Pinot alone", "through Decant")
	d.say(layout, "calls", "seconds", "calls", "seconds", "rows scanned")
	for range 4 {
		if err := d.stream.send(ctx, 250, time.Second); err != nil {
			return err
		}
		totals, err := d.quietTotals(ctx)
		if err != nil {
			return err
		}
		d.say(layout, cell(totals.pinot, 0), cell(totals.pinot, 1), cell(totals.decant, 0), cell(totals.decant, 1), thousands(totals.decant.NumDocsScanned))
	}
	return nil
}

// quietTotals compares the two answers at a time when they must be equal: Pinot
// has every call that was sent, both before Decant is asked and after.
func (d *demo) quietTotals(ctx context.Context) (totals pair, err error) {
	err = await(ctx, "Pinot to consume the stream", func() (bool, error) {
		totals, err = d.askBoth(ctx, liveTable, liveTotals)
		if err != nil || whole(totals.pinot, 0) != d.stream.sent {
			return false, err
		}
		after, err := d.askPinot(ctx, liveTable, liveTotals)
		return err == nil && whole(after, 0) == d.stream.sent, err
	})
	if err != nil {
		return totals, err
	}
	if err := totals.check(false); err != nil {
		return totals, fmt.Errorf("on the live stream, %w", err)
	}
	return totals, nil
}

// trickle keeps the stream going in the background, until stop is called.
func (d *demo) trickle(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for d.stream.sent < mostLiveRows {
			if clock.Sleep(ctx, time.Second) != nil {
				return
			}
			if err := d.stream.send(ctx, callsPerSecond, time.Second); err != nil && ctx.Err() == nil {
				d.say("The live stream has stopped: %v", err)
				return
			}
		}
		d.say("The live stream has ended, after %s calls.", thousands(d.stream.sent))
	})
	return func() {
		cancel()
		running.Wait()
	}
}
