package localpinot

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// Cluster is a running JVM. It ends with this process at the latest, however
// that ends, and takes its temporary folder with it.
type Cluster struct {
	// ControllerURL and BrokerURL are empty if only ZooKeeper runs.
	ControllerURL, BrokerURL string
	// BrokerURLs lists BrokerURL and then its twin's, and ServerURLs the servers' admin APIs.
	BrokerURLs, ServerURLs []string
	// ZooKeeper is a host and port.
	ZooKeeper string
	// LogFile has the JVM's warnings and errors.
	LogFile string

	dir       string
	temporary bool
	jvm       *jvm
	stop      sync.Once
}

const startTimeout = 5 * time.Minute

// Start returns a cluster on which tables can be created and queried.
// ctx bounds the download and the start, not the cluster's life.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	return start(ctx, options.withDefaults(), true)
}

// StartZooKeeper is like Start, but runs only the ZooKeeper that comes with Pinot.
func StartZooKeeper(ctx context.Context, options Options) (*Cluster, error) {
	return start(ctx, options.withDefaults(), false)
}

// Stop ends the JVM and waits for it. It may be called more than once.
func (c *Cluster) Stop() {
	c.stop.Do(func() {
		if c.jvm != nil {
			c.jvm.stop()
		}
		if c.temporary {
			_ = os.RemoveAll(c.dir) // the JVM has done so, unless it crashed
		}
	})
}

func start(ctx context.Context, o Options, withPinot bool) (*Cluster, error) {
	if err := validateUsers(o.Users); err != nil {
		return nil, err
	}
	// A busy port should be reported before a long download, not after it.
	if _, err := choosePorts(o); err != nil {
		return nil, err
	}
	java, err := findJava(ctx)
	if err != nil {
		return nil, err
	}
	classPath, err := findJars(ctx, o)
	if err != nil {
		return nil, err
	}
	c, err := newCluster(o.Dir)
	if err != nil {
		return nil, fmt.Errorf("make a folder for Pinot: %w", err)
	}
	if err := c.run(ctx, o, launch{java: java, classPath: classPath, withPinot: withPinot}); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func newCluster(dir string) (c *Cluster, err error) {
	c = &Cluster{temporary: dir == ""}
	if c.temporary {
		dir, err = os.MkdirTemp("", "decant-pinot-")
		if err != nil {
			return nil, err
		}
	}
	c.dir, err = filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	c.LogFile = filepath.Join(c.dir, logFile)
	return c, os.MkdirAll(filepath.Join(c.dir, "tmp"), 0o700)
}

func (c *Cluster) run(ctx context.Context, o Options, l launch) error {
	ports, err := choosePorts(o)
	if err != nil {
		return err
	}
	if err := ports.save(c.dir); err != nil {
		return err
	}
	c.ZooKeeper = address(ports.ZooKeeper)
	l.dir, l.temporary = c.dir, c.temporary
	l.configs = map[string]settings{"zookeeper": merge(zooKeeperSettings(c.dir, ports), o.ZooKeeperSettings)}
	var services []string
	if l.withPinot {
		o.report("Starting Pinot; its log is %s", c.LogFile)
		c.ControllerURL, c.BrokerURL = httpURL(ports.Controller), httpURL(ports.Broker)
		c.BrokerURLs, c.ServerURLs = []string{c.BrokerURL}, []string{httpURL(ports.ServerAdmin)}
		if o.Twin != nil {
			c.BrokerURLs, c.ServerURLs = append(c.BrokerURLs, httpURL(ports.Twin.Broker)), append(c.ServerURLs, httpURL(ports.Twin.ServerAdmin))
		}
		services = slices.Concat([]string{c.ControllerURL}, c.BrokerURLs, c.ServerURLs)
		maps.Copy(l.configs, pinotSettings(c.dir, ports, o))
	}
	c.jvm, err = l.start(o)
	if err != nil {
		return fmt.Errorf("start Java: %w", err)
	}
	return c.awaitReady(ctx, services)
}

func (c *Cluster) awaitReady(ctx context.Context, services []string) error {
	limited, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for !c.jvm.started() || !healthy(limited, services) {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-c.jvm.exited:
			return fmt.Errorf("the Pinot JVM stopped while starting (%s)%s", c.jvm.cmd.ProcessState, explainLog(c.LogFile))
		case <-limited.Done():
			if ctx.Err() != nil {
				return fmt.Errorf("start Pinot: %w", ctx.Err())
			}
			return fmt.Errorf("the Pinot JVM was not ready after %s%s", startTimeout, explainLog(c.LogFile))
		}
	}
	return nil
}

// healthy asks each service. A broker or server says yes once it has joined
// the cluster and taken up the tables and segments that it was assigned.
func healthy(ctx context.Context, services []string) bool {
	for _, service := range services {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, service+"/health", http.NoBody)
		if err != nil {
			return false
		}
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false
		}
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return false
		}
	}
	return true
}
