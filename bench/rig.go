package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"decant/internal/clock"
	"decant/internal/local/localpinot"
	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

const day = 24 * time.Hour

// rig is one Pinot, and what the cases share on it.
type rig struct {
	options
	// today is the midnight, in UTC, before the run began.
	today time.Time
	// binary is the Decant to measure.
	binary string
	// catalogs holds a data folder for each of the cases' Decants.
	catalogs string

	config  pinot.Config
	release pinot.Release
	broker  string
	http    *http.Client
	// ownRequests counts the queries that ask has sent to the broker.
	ownRequests atomic.Int64

	// loaded has the tables that this run has filled, whose older views are of no use.
	loaded   map[string]bool
	cleanups []func()
}

func (r *rig) atClose(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

func (r *rig) close() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

func (r *rig) open(ctx context.Context) error {
	r.today = time.Now().UTC().Truncate(day)
	if err := r.compileDecant(ctx); err != nil {
		return err
	}
	var err error
	if r.cluster == "" {
		err = r.startPinot(ctx, nil)
	} else {
		controller, rest, _ := strings.Cut(r.cluster, ",")
		broker, _, _ := strings.Cut(rest, ",") // Decant asks the controller for ZooKeeper's address
		err = r.connect(ctx, controller, broker)
	}
	if err != nil {
		return err
	}
	fmt.Printf("Pinot %v, %d cores, scale %v. Times are medians in ms, and a ratio is how many times faster Decant is.\n", r.release, runtime.NumCPU(), r.scale)
	return nil
}

func (r *rig) compileDecant(ctx context.Context) error {
	if r.otherDecant != "" {
		r.binary = r.otherDecant
		return nil
	}
	dir, err := os.MkdirTemp("", "decant-bench-")
	if err != nil {
		return err
	}
	r.atClose(func() { _ = os.RemoveAll(dir) })
	r.binary = filepath.Join(dir, "decant")
	output, err := exec.CommandContext(ctx, "go", "build", "-o", r.binary, "decant/cmd/decant").CombinedOutput()
	if err != nil {
		return fmt.Errorf("build decant, which needs a checkout as the working folder: %w\n%s", err, output)
	}
	return nil
}

func (r *rig) startPinot(ctx context.Context, twin *localpinot.Twin) error {
	local := localpinot.FromEnv()
	local.Progress = os.Stderr
	local.Twin = twin
	cluster, err := localpinot.Start(ctx, local)
	if err != nil {
		return err
	}
	r.atClose(cluster.Stop)
	return r.connect(ctx, cluster.ControllerURL, cluster.BrokerURL)
}

func (r *rig) connect(ctx context.Context, controller, broker string) error {
	for _, address := range []string{controller, broker} {
		if !strings.HasPrefix(address, "http://") {
			return errors.New("-cluster must be like http://127.0.0.1:9000,http://127.0.0.1:8099")
		}
	}
	controllerURL, err := url.Parse(controller)
	if err != nil {
		return err
	}
	brokerURL, err := url.Parse(broker)
	if err != nil {
		return err
	}
	r.config = pinot.Config{Controller: controllerURL, Brokers: []*url.URL{brokerURL}}
	r.broker = broker
	r.http = &http.Client{Transport: &http.Transport{}}
	r.loaded = map[string]bool{}
	r.catalogs = filepath.Join(os.TempDir(), "decant-bench-catalogs-"+controllerURL.Host)
	if r.otherDecant != "" {
		r.catalogs += "-other" // an earlier release may not read a later one's catalog
	}
	if r.cluster == "" {
		r.atClose(func() { _ = os.RemoveAll(r.catalogs) })
	}
	client := pinot.NewClient(r.config)
	defer client.Close()
	about, err := client.Cluster(ctx)
	r.release = about.Release
	return err
}

// ask fails unless the query succeeds.
func (r *rig) ask(ctx context.Context, server, text string) (*answers.Reply, error) {
	if server == r.broker {
		r.ownRequests.Add(1)
	}
	reply, err := answers.Ask(ctx, r.http, server+"/query/sql", answers.Query{SQL: text})
	if err == nil {
		err = reply.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", text, err)
	}
	return reply, nil
}

// askNumber gives the first cell of an answer, or 0 if it has no number there.
func (r *rig) askNumber(ctx context.Context, server, format string, args ...any) (int64, error) {
	reply, err := r.ask(ctx, server, fmt.Sprintf(format, args...))
	if err != nil || len(reply.ResultTable.Rows) == 0 {
		return 0, err
	}
	return int64(number(reply.ResultTable.Rows[0][0])), nil
}

// await repeats a check until it passes.
func await(ctx context.Context, pause time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		if clock.Sleep(ctx, pause) != nil {
			return errors.Join(ctx.Err(), err)
		}
	}
}
