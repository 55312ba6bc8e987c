package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"decant/internal/clock"
)

// decant is a Decant in a process of its own. Each case starts one, with a catalog
// for its table alone, so that no other case's views take memory or upkeep.
type decant struct {
	rig        *rig
	url        string
	process    *exec.Cmd
	controller *relay
	dataDir    string
	views      []string
	// keepsViews leaves the views for a later case or run.
	keepsViews bool
}

func (r *rig) startDecant(ctx context.Context, catalog string, flags ...string) (*decant, error) {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	controller, err := startRelay(r.config.Controller)
	_ = port.Close()
	if err != nil {
		return nil, err
	}
	d := &decant{rig: r, url: "http://" + port.Addr().String(), controller: controller, dataDir: filepath.Join(r.catalogs, catalog)}
	d.process = exec.Command(r.binary, append([]string{
		"serve", "--controller", controller.url, "--broker", r.broker, "--data-dir", d.dataDir,
		"--listen", port.Addr().String(), "--admin-listen", "127.0.0.1:0", "--ddl-on-broker", "--log-level", "error",
	}, flags...)...)
	d.process.Stderr = os.Stderr
	d.process.SysProcAttr = outlivesInterrupt()
	if err := d.process.Start(); err != nil {
		controller.close()
		return nil, err
	}
	starting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := await(starting, 50*time.Millisecond, func() error { return d.exec(starting, "SHOW MATERIALIZED VIEWS") }); err != nil {
		d.stop()
		return nil, err
	}
	return d, nil
}

func (d *decant) stop() {
	if !d.keepsViews {
		for _, view := range d.views {
			if err := d.drop(context.Background(), view); err != nil {
				progress("View %s is left behind: %v", view, err)
			}
		}
	}
	_ = d.process.Process.Signal(os.Interrupt)
	_ = d.process.Wait()
	d.controller.close()
}

func (d *decant) exec(ctx context.Context, statement string) error {
	_, err := d.rig.ask(ctx, d.url, statement)
	return err
}

func (d *decant) drop(ctx context.Context, view string) error {
	return d.exec(ctx, "DROP MATERIALIZED VIEW IF EXISTS "+view)
}

// view is a materialized view of one table.
type view struct{ name, table, definition string }

// rollup is the view that serves the dashboard's queries, at a grain such as "day".
func rollup(table, grain string) view {
	return view{table + "_by_" + grain, table, fmt.Sprintf(`AS SELECT DATETRUNC('%s', callstarttimemillis) AS t, orgid, on_off_net,
		DISTINCTCOUNTRAWHLL(correlationid) AS users, COUNT(*) AS calls, SUM(duration) AS seconds
		FROM %s GROUP BY t, orgid, on_off_net`, grain, table)}
}

// build makes a view anew, and gives the time until all its buckets are valid.
func (d *decant) build(ctx context.Context, v view) (time.Duration, error) {
	if err := d.drop(ctx, v.name); err != nil {
		return 0, err
	}
	began := time.Now()
	err := d.complete(ctx, v)
	return time.Since(began), err
}

// complete builds what a view lacks.
func (d *decant) complete(ctx context.Context, v view) error {
	defer step("Building %s", v.name)()
	d.views = append(d.views, v.name)
	if err := d.exec(ctx, "CREATE MATERIALIZED VIEW IF NOT EXISTS "+v.name+" "+v.definition); err != nil {
		return err
	}
	return d.exec(ctx, "REFRESH MATERIALIZED VIEW "+v.name)
}

// provide builds views, unless an earlier case or run has done so over the same rows.
func (d *decant) provide(ctx context.Context, views ...view) error {
	for _, v := range views {
		if d.rig.loaded[v.table] {
			if err := d.drop(ctx, v.name); err != nil {
				return err
			}
		}
	}
	for _, v := range views {
		delete(d.rig.loaded, v.table)
		if err := d.complete(ctx, v); err != nil {
			return err
		}
	}
	return d.awaitQuiet(ctx)
}

// awaitQuiet waits until Decant has all but stopped working, since loading parts
// into memory would slow down what is measured next. It gives up after a minute.
func (d *decant) awaitQuiet(ctx context.Context) error {
	const window = 2 * time.Second
	for range time.Minute / window {
		before := d.cpuTime()
		if err := clock.Sleep(ctx, window); err != nil {
			return err
		}
		if d.cpuTime()-before < window/25 {
			return nil
		}
	}
	progress("Decant is still busy with no queries")
	return nil
}

// cpuTime is the time that the process has run for, to the kernel's tick.
func (d *decant) cpuTime() time.Duration {
	const tick = 10 * time.Millisecond
	stat := d.readProc("stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')'):])
	user, _ := strconv.Atoi(fields[12])
	system, _ := strconv.Atoi(fields[13])
	return time.Duration(user+system) * tick
}

// peakMiB is the most memory that the process has had resident.
func (d *decant) peakMiB() int {
	_, rest, _ := strings.Cut(d.readProc("status"), "VmHWM:")
	var kibibytes int
	_, _ = fmt.Sscan(rest, &kibibytes) // a process that has died has none
	return kibibytes >> 10
}

func (d *decant) readProc(file string) string {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", d.process.Process.Pid, file))
	if err != nil {
		panic(err) // this is not Linux
	}
	return string(content)
}
