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
	// liveTile has the bounds that a dashboard fills in from its clock.
	liveTile = liveTotals + "\nWHERE callstarttimemillis >= %v AND callstarttimemillis < %v"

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
	_, err = d.createTable(ctx, liveTable, ofCalls(calls.Settings{"streamConfigs": topic.StreamConfigs(d.release, segmentRows)}))
	if err != nil && d.borrowed() && ctx.Err() == nil {
		// A controller on loopback may still be in a container, or behind a tunnel.
		d.say("\n5. The live stream is skipped, since this Pinot cannot take it: %v", err)
		return nil
	} else if err != nil {
		return err
	}
	d.stream = &stream{topic: topic}
	d.say("\n5. Streaming calls from Kafka into %s, which has an hourly view, and asking for the last 24 hours\n\n%s\n",
		liveTable, indent(fmt.Sprintf(liveTile, "<24 hours ago>", "<now>")))
	if err := d.buildLiveView(ctx); err != nil {
		return err
	}
	return d.watchLiveTile(ctx)
}

func (d *demo) buildLiveView(ctx context.Context) error {
	if err := d.stream.send(ctx, historyRows, 36*time.Hour); err != nil {
		return err
	}
	if err := d.awaitConsumed(ctx); err != nil { // a new table fails queries until a server has it
		return err
	}
	if err := d.execute(ctx, createLiveView); err != nil {
		return err
	}
	return await(ctx, "the live view to answer", func() (bool, error) {
		if err := d.refresh(ctx, liveView); err != nil {
			return false, err
		}
		tile, err := d.askLiveTile(ctx)
		return err == nil && tile.decant.Rewritten(), err
	})
}

func (d *demo) watchLiveTile(ctx context.Context) error {
	const layout = "  %10s   %8s %10s %13s   %8s %10s %13s"
	d.say("  %10s   %33s   %33s", "", "Pinot alone", "through Decant")
	d.say(layout, "calls sent", "calls", "seconds", "rows scanned", "calls", "seconds", "rows scanned")
	for range 4 {
		if err := d.stream.send(ctx, 250, time.Second); err != nil {
			return err
		}
		if err := d.awaitConsumed(ctx); err != nil {
			return err
		}
		tile, err := d.askLiveTile(ctx)
		if err != nil {
			return err
		}
		d.say(layout, thousands(d.stream.sent),
			cell(tile.pinot, 0), cell(tile.pinot, 1), thousands(tile.pinot.NumDocsScanned),
			cell(tile.decant, 0), cell(tile.decant, 1), thousands(tile.decant.NumDocsScanned))
	}
	return nil
}

// awaitConsumed waits until Pinot has every call that was sent.
func (d *demo) awaitConsumed(ctx context.Context) error {
	return await(ctx, "Pinot to consume the stream", func() (bool, error) {
		totals, err := d.askPinot(ctx, liveTable, liveTotals)
		return err == nil && whole(totals, 0) == d.stream.sent, err
	})
}

// askLiveTile asks for the last 24 hours, and fails if the two answers differ. Pinot's
// own answer may change while a segment commits, so it must be the same before Decant is asked and after.
func (d *demo) askLiveTile(ctx context.Context) (tile pair, err error) {
	now := time.Now()
	query := fmt.Sprintf(liveTile, now.Add(-24*time.Hour).UnixMilli(), now.UnixMilli())
	err = await(ctx, "Pinot to give a steady answer", func() (bool, error) {
		tile, err = d.askBoth(ctx, liveTable, query)
		if err != nil {
			return false, err
		}
		after, err := d.askPinot(ctx, liveTable, query)
		return err == nil && whole(after, 0) == whole(tile.pinot, 0), err
	})
	if err != nil {
		return tile, err
	}
	if err := tile.check(false); err != nil {
		return tile, fmt.Errorf("on the live stream, %w", err)
	}
	return tile, nil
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
