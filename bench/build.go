package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"decant/internal/local/calls"
	"decant/internal/pinot"
)

// measureBuild times the daily view against its queries and uploads done by hand. Each is done
// twice and the second time counts, since the first has the JVM load and compile what it uses.
func (r *rig) measureBuild(ctx context.Context) error {
	var byHand, took [2]time.Duration
	for i := range byHand {
		began := time.Now()
		if err := r.buildByHand(ctx, pinot.TableName(fmt.Sprint("by_hand_", began.Unix(), "_", i))); err != nil {
			return err
		}
		byHand[i] = time.Since(began)
	}
	for i := range took {
		if _, err := r.ask(ctx, r.decantURL, "DROP MATERIALIZED VIEW IF EXISTS daily"); err != nil {
			return err
		}
		began := time.Now()
		if err := r.createView(ctx, "daily", "day", baseTable); err != nil {
			return err
		}
		took[i] = time.Since(began)
	}
	fmt.Printf("\nBuilding the daily view: %.1f s, against %.1f s by hand (%.2f×). The first times were %.1f s and %.1f s.\n",
		took[1].Seconds(), byHand[1].Seconds(), ratio(took[1], byHand[1]), took[0].Seconds(), byHand[0].Seconds())
	return nil
}

func (r *rig) buildByHand(ctx context.Context, name pinot.TableName) error {
	config := pinot.TableConfig{Name: name, Type: pinot.Offline}
	config.Segments.Replication, config.Segments.SchemaName, config.Index.NoDictionary = "1", string(name), []string{"users"}
	schema := pinot.Schema{
		Name:       string(name),
		Dimensions: []pinot.Field{{Name: "t", Type: pinot.Long}, {Name: "orgid", Type: pinot.String}, {Name: "on_off_net", Type: pinot.String}},
		Metrics:    []pinot.Field{{Name: "users", Type: pinot.Bytes}, {Name: "calls", Type: pinot.Long}, {Name: "seconds", Type: pinot.Double}},
	}
	if err := r.client.CreateTable(ctx, schema, config); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, func() { _ = r.client.DeleteTable(context.Background(), name) })
	for day := range days {
		reply, err := r.ask(ctx, r.cluster.BrokerURL, fmt.Sprintf(viewQuery+" WHERE %s GROUP BY t, orgid, on_off_net LIMIT 100000",
			"day", baseTable, between(calls.Day(day), calls.Day(day+1))))
		if err != nil {
			return err
		}
		var body bytes.Buffer
		for _, row := range reply.ResultTable.Rows {
			object := map[string]any{}
			for i, column := range reply.ResultTable.DataSchema.ColumnNames {
				object[column] = row[i]
			}
			err = errors.Join(err, json.NewEncoder(&body).Encode(object))
		}
		if err = errors.Join(err, r.client.Ingest(ctx, name, fmt.Sprint("day", day), &body)); err != nil {
			return err
		}
	}
	return nil
}

// measureLargeBucket builds one bucket with about as many groups as rows, at two sizes,
// each in a Decant of its own that keeps no parts in memory.
func (r *rig) measureLargeBucket(ctx context.Context) error {
	fmt.Print("\n| Groups in one bucket | Build | Decant's peak memory |\n|---|---|---|\n")
	for _, span := range []time.Duration{13 * time.Hour, 130 * time.Hour} {
		if err := r.startDecant(ctx, "--memory", "0"); err != nil {
			return err
		}
		began := time.Now()
		err := r.build(ctx, "wide", fmt.Sprintf(`PROPERTIES ('bucketTimePeriod' = '365d') AS
			SELECT DATETRUNC('hour', callstarttimemillis) AS t, correlationid, COUNT(*) AS calls, SUM(duration) AS seconds
			FROM %s WHERE %s GROUP BY t, correlationid`, baseTable, between(calls.Day(0), calls.Day(0).Add(span))))
		if err != nil {
			return err
		}
		took := time.Since(began)
		groups, err := r.ask(ctx, r.decantURL, "SELECT COUNT(*) FROM wide")
		if err != nil {
			return err
		}
		fmt.Printf("| %v | %.0f s | %d MiB |\n", groups.ResultTable.Rows[0][0], took.Seconds(), peakMemory(r.decant.Process.Pid)>>20)
	}
	return nil
}
