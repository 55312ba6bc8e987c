package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"decant/internal/clock"
	"decant/internal/local/calls"
	"decant/internal/local/localpinot"
	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

const (
	baseTable = "calls"
	starTable = "calls_star"
	longTable = "calls_long" // few rows, over 13 months
	days      = 30
	longDays  = 400
)

// rig is Pinot, its tables, and Decant as a process of its own.
type rig struct {
	options
	cluster *localpinot.Cluster
	config  pinot.Config
	client  *pinot.Client
	http    *http.Client

	decant    *exec.Cmd
	decantURL string
	views     []string
	cleanups  []func()
}

func (r *rig) close() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

func (r *rig) startPinot(ctx context.Context) (err error) {
	local := localpinot.FromEnv()
	local.Dir, local.Progress = r.Dir, os.Stderr
	if r.cluster, err = localpinot.Start(ctx, local); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.cluster.Stop)
	controller, _ := url.Parse(r.cluster.ControllerURL)
	broker, _ := url.Parse(r.cluster.BrokerURL)
	r.config = pinot.Config{Controller: controller, Brokers: []*url.URL{broker}}
	r.client, r.http = pinot.NewClient(r.config), &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	about, err := r.client.Cluster(ctx)
	fmt.Printf("Pinot %v, %d cores, %d rows, %d organisations, %d samples.\n", about.Release, runtime.NumCPU(), r.Rows, r.Organisations, r.Samples)
	return err
}

func (r *rig) loadTables(ctx context.Context) error {
	starTree := calls.Settings{"starTreeIndexConfigs": []calls.Settings{{
		"dimensionsSplitOrder": []string{"orgid", "on_off_net"}, "maxLeafRecords": 1,
		"functionColumnPairs": []string{"COUNT__*", "SUM__duration", "AVG__duration", "DISTINCTCOUNTHLL__correlationid"},
	}}}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.load(ctx, baseTable, nil, days, 1, r.Rows/days) })
	group.Go(func() error { return r.load(ctx, starTable, starTree, days, 1, r.Rows/days) })
	group.Go(func() error { return r.load(ctx, longTable, nil, longDays/20, 20, r.Rows/longDays) })
	return group.Wait()
}

// load fills a table with segments of some days each, unless an earlier run has.
func (r *rig) load(ctx context.Context, name string, index calls.Settings, segments, daysEach, rowsEach int) error {
	if kept, _ := r.client.SegmentNames(ctx, pinot.TableName(name), pinot.Offline); len(kept) == segments {
		return await(ctx, func() error {
			rows, err := r.client.Count(ctx, pinot.TableName(name), nil)
			if err == nil && rows != int64(segments*rowsEach) {
				err = fmt.Errorf("table %s has %d rows; if --rows has changed, empty --dir", name, rows)
			}
			return err
		})
	}
	progress("Loading %s", name)
	table, generator := calls.NewTable(r.config, name), calls.Generator{Seed: 1, Organisations: r.Organisations}
	defer table.Close()
	err := table.Create(ctx, index)
	for i := 0; i < segments && err == nil; i++ {
		err = table.Load(ctx, fmt.Sprint("calls_", i), generator.Records(rowsEach, calls.Day(i*daysEach), calls.Day((i+1)*daysEach)))
	}
	return err
}

func await(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		if clock.Sleep(ctx, 100*time.Millisecond) != nil {
			return errors.Join(ctx.Err(), err)
		}
	}
}

func (r *rig) startUsualDecant(ctx context.Context) error { return r.startDecant(ctx) }

// startDecant replaces the one that runs, if any does.
func (r *rig) startDecant(ctx context.Context, flags ...string) error {
	r.stopDecant()
	dir, err := os.MkdirTemp("", "decant-bench-")
	if err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, func() { _ = os.RemoveAll(dir) })
	binary := filepath.Join(dir, "decant")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "decant/cmd/decant").CombinedOutput(); err != nil {
		return fmt.Errorf("build decant, which needs a checkout as the working folder: %w\n%s", err, output)
	}
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	_ = port.Close()
	r.decant = exec.Command(binary, append([]string{
		"serve", "--controller", r.cluster.ControllerURL, "--broker", r.cluster.BrokerURL, "--data-dir", dir,
		"--listen", port.Addr().String(), "--admin-listen", "127.0.0.1:0", "--ddl-on-broker", "--log-level", "warn",
	}, flags...)...)
	r.decant.Stderr, r.decantURL = os.Stderr, "http://"+port.Addr().String()
	if err := r.decant.Start(); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.stopDecant)
	return await(ctx, func() error { _, err := r.ask(ctx, r.decantURL, "SELECT 1"); return err })
}

func (r *rig) stopDecant() {
	if r.decant == nil {
		return
	}
	for _, view := range r.views {
		_, _ = r.ask(context.Background(), r.decantURL, "DROP MATERIALIZED VIEW IF EXISTS "+view)
	}
	_ = r.decant.Process.Signal(os.Interrupt)
	_ = r.decant.Wait()
	r.decant, r.views = nil, nil
}

// ask fails unless the query succeeds.
func (r *rig) ask(ctx context.Context, server, text string) (*answers.Reply, error) {
	reply, err := answers.Ask(ctx, r.http, server+"/query/sql", answers.Query{SQL: text})
	if err == nil {
		err = reply.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", text, err)
	}
	return reply, nil
}

const viewQuery = `SELECT DATETRUNC('%s', callstarttimemillis) AS t, orgid, on_off_net,
	DISTINCTCOUNTRAWHLL(correlationid) AS users, COUNT(*) AS calls, SUM(duration) AS seconds FROM %s`

func (r *rig) createView(ctx context.Context, name, grain, table string) error {
	return r.build(ctx, name, fmt.Sprintf("AS "+viewQuery+" GROUP BY t, orgid, on_off_net", grain, table))
}

func (r *rig) build(ctx context.Context, name, definition string) error {
	progress("Building %s", name)
	r.views = append(r.views, name)
	_, err := r.ask(ctx, r.decantURL, "CREATE MATERIALIZED VIEW "+name+" "+definition)
	if err == nil {
		_, err = r.ask(ctx, r.decantURL, "REFRESH MATERIALIZED VIEW "+name)
	}
	return err
}

func (r *rig) createViews(ctx context.Context) error {
	if err := r.createView(ctx, "hourly", "hour", baseTable); err != nil {
		return err
	}
	if err := r.createView(ctx, "long_daily", "day", longTable); err != nil {
		return err
	}
	// Loading parts would slow down what is measured next. No measured query has these filters.
	return await(ctx, func() error {
		for view, table := range map[string]string{"daily": baseTable, "hourly": baseTable, "long_daily": longTable} {
			reply, err := r.ask(ctx, r.decantURL, fmt.Sprintf("SET materializedView = '%s'; SELECT SUM(duration) FROM %s WHERE orgid = 'nobody'", view, table))
			if err != nil || !bytes.Contains(reply.Body, []byte(`"fromMemory":true`)) {
				return errors.Join(fmt.Errorf("view %s is not in memory", view), err)
			}
		}
		return nil
	})
}
