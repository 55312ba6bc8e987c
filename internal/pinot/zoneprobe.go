package pinot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"decant/internal/timerange"
)

// zoneSample is the offset that the broker applied to a time on its wall clock.
type zoneSample struct {
	wall   timerange.Instant
	offset timerange.Span
}

// probeZone learns the broker's zone by having it read timestamps. The full probe
// is skipped when a few samples match what that broker answered before.
func (c *Client) probeZone(ctx context.Context, table TableName, settings *Settings) error {
	glance, err := c.sampleZone(ctx, table, every(1000*timerange.Day, zoneSpan))
	if err != nil {
		return err
	}
	key := fmt.Sprint(c.brokers.fixed, glance)
	known, ok := c.probedZones.Load(key)
	if !ok {
		known, err = c.mapZone(ctx, table)
		if err != nil {
			return err
		}
		c.probedZones.Store(key, known)
	}
	agree, err := c.serversShare(ctx, table, known.(Zone))
	if agree {
		settings.Zone = known.(Zone)
	}
	return err
}

// mapZone finds every change of offset to the second. Java gives a skipped time
// the old offset and a repeated time the new one, so the first wall time with the
// new offset is the instant of the change.
func (c *Client) mapZone(ctx context.Context, table TableName) (Zone, error) {
	step := 20 * timerange.Day
	samples, err := c.sampleZone(ctx, table, every(step, zoneSpan))
	for err == nil && step > timerange.Second {
		step = max(step/8/timerange.Second, 1) * timerange.Second
		var between []timerange.Instant
		for i, after := range samples[1:] {
			before := samples[i]
			if before.offset != after.offset {
				between = append(between, every(step, timerange.Range{Start: before.wall, End: after.wall})[1:]...)
			}
		}
		var finer []zoneSample
		finer, err = c.sampleZone(ctx, table, between)
		samples = append(samples, finer...)
		slices.SortFunc(samples, func(a, b zoneSample) int { return int(a.wall - b.wall) })
	}
	var zone Zone
	for _, sample := range slices.CompactFunc(samples, func(a, b zoneSample) bool { return a.offset == b.offset }) {
		zone.periods = append(zone.periods, zonePeriod{sample.wall - timerange.Instant(sample.offset), sample.offset})
	}
	return zone, err
}

func every(step timerange.Span, r timerange.Range) []timerange.Instant {
	var instants []timerange.Instant
	for t := r.Start; t < r.End; t += timerange.Instant(step) {
		instants = append(instants, t)
	}
	return instants
}

func (c *Client) sampleZone(ctx context.Context, table TableName, walls []timerange.Instant) ([]zoneSample, error) {
	const perQuery = 500
	var samples []zoneSample
	for chunk := range slices.Chunk(walls, perQuery) {
		calls := make([]string, len(chunk))
		for i, wall := range chunk {
			calls[i] = wall.Time().Format("fromTimestamp('" + time.DateTime + "')")
		}
		rows, err := c.Select(ctx, Query{Table: table, SQL: "SELECT " + strings.Join(calls, ", "), Constant: true})
		if err != nil || len(rows) != 1 || len(rows[0]) != len(chunk) || rows[0][0].Kind() != WholeKind {
			return nil, errors.Join(errors.New("the broker did not convert the timestamps asked for"), err)
		}
		for i, wall := range chunk {
			samples = append(samples, zoneSample{wall, timerange.Span(int64(wall) - rows[0][i].Int())})
		}
	}
	return samples, nil
}

// serversShare reports whether the servers, which read the timestamps in filters,
// agree with the broker's zone in winter and in summer.
func (c *Client) serversShare(ctx context.Context, table TableName, zone Zone) (bool, error) {
	var differs []string
	for _, month := range []time.Month{time.January, time.July} {
		t := timerange.At(time.Date(2025, month, 15, 0, 0, 0, 0, time.UTC))
		text, err := zone.Format(t)
		if err != nil {
			return false, err
		}
		differs = append(differs, fmt.Sprintf("CAST(%v + %d AS TIMESTAMP) <> '%s'", DocID, int64(t), text))
	}
	text := fmt.Sprintf("SELECT %[1]v FROM %v WHERE %[1]v = 0 AND (%[3]s) LIMIT 1", DocID, table.SQL(), strings.Join(differs, " OR "))
	rows, err := c.Select(ctx, Query{Table: table, SQL: text})
	return err == nil && len(rows) == 0, err
}
