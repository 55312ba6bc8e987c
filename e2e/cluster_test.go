package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"decant/internal/local/localpinot"
	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

// atExit stops what the tests share.
var atExit struct {
	sync.Mutex
	stops []func()
}

func TestMain(m *testing.M) {
	// The tests mostly wait for Pinot, so more of them than cores can run at once. An
	// argument still overrides this.
	_ = flag.Set("test.parallel", strconv.Itoa(max(5, runtime.GOMAXPROCS(0)))) // it is a number
	code := m.Run()
	for _, stop := range atExit.stops {
		stop()
	}
	os.Exit(code)
}

// cluster is a running Pinot.
type cluster struct {
	controller, broker, zooKeeper string
	release                       pinot.Release
	header                        http.Header // an administrator's credentials, if it wants any
	client                        *pinot.Client
	local                         *localpinot.Cluster // nil unless the tests started it
}

// shared is a cluster that starts when a test first needs it.
func shared(start func() (*cluster, error)) func(testing.TB) *cluster {
	once := sync.OnceValues(start)
	return func(t testing.TB) *cluster {
		t.Helper()
		if testing.Short() {
			t.Skip("needs a real Pinot")
		}
		c, err := once()
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
}

// realPinot has Pinot's default settings, in UTC, with no authentication.
var realPinot = shared(func() (*cluster, error) {
	if running := strings.Split(os.Getenv("DECANT_TEST_CLUSTER"), ","); len(running) == 3 {
		return connect(running[0], running[1], running[2], "")
	}
	return launch(localpinot.FromEnv(), "")
})

func launch(options localpinot.Options, authorization string) (*cluster, error) {
	// Tests are short, so the optimizing compiler costs more than it gives.
	options.JavaFlags = append(options.JavaFlags, "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m")
	// The controller has two HTTP threads for each core, and an upload needs two of them.
	options.JavaFlags = append(options.JavaFlags, "-XX:ActiveProcessorCount=6", "-XX:+UseSerialGC")
	local, err := localpinot.Start(context.Background(), options)
	if err != nil {
		return nil, err
	}
	atExit.Lock()
	defer atExit.Unlock()
	atExit.stops = append(atExit.stops, local.Stop)
	c, err := connect(local.ControllerURL, local.BrokerURL, local.ZooKeeper, authorization)
	if err == nil {
		c.local = local
	}
	return c, err
}

func connect(controller, broker, zooKeeper, authorization string) (*cluster, error) {
	controllerURL, err := url.Parse(controller)
	if err != nil {
		return nil, err
	}
	c := &cluster{controller: controller, broker: broker, zooKeeper: zooKeeper, header: http.Header{}}
	if authorization != "" {
		c.header.Set("Authorization", authorization)
	}
	c.client = pinot.NewClient(pinot.Config{Controller: controllerURL, Authorization: authorization})
	about, err := c.client.Cluster(context.Background())
	c.release = about.Release
	return c, err
}

// needs skips a test that this release of Pinot cannot run.
func (c *cluster) needs(t testing.TB, major, minor int, feature string) { //nolint:unparam // a release reads best whole
	t.Helper()
	if !c.release.AtLeast(major, minor) {
		t.Skipf("Pinot %v lacks %s", c.release, feature)
	}
}

// object is a JSON object: a row, a schema or a config.
type object = map[string]any

// send makes one HTTP request, with a JSON body unless body is nil.
func send(t testing.TB, method, url string, header http.Header, body any) (status int, reply []byte) {
	t.Helper()
	var content io.Reader
	if body != nil {
		encoded, err := json.Marshal(body)
		must(t, err)
		content = bytes.NewReader(encoded)
	}
	request, err := http.NewRequest(method, url, content) // also used in cleanups, when t.Context has ended
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	maps.Copy(request.Header, header)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	reply, err = io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, reply
}

// call sends a request to the controller, and fails unless it succeeds.
func (c *cluster) call(t testing.TB, method, path string, body any) []byte {
	t.Helper()
	status, reply := send(t, method, c.controller+path, c.header, body)
	if status != http.StatusOK {
		t.Fatalf("%s %s: HTTP %d: %s", method, path, status, reply)
	}
	return reply
}

// ask sends a query straight to the broker.
func (c *cluster) ask(t testing.TB, query answers.Query) *answers.Reply {
	t.Helper()
	return c.askAt(t, c.broker+"/query/sql", query)
}

// askAt uses the administrator's credentials unless the query has a Header.
func (c *cluster) askAt(t testing.TB, url string, query answers.Query) *answers.Reply {
	t.Helper()
	if query.Header == nil {
		query.Header = c.header
	}
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute) // so that a hang fails one test only
	defer cancel()
	reply, err := answers.Ask(ctx, http.DefaultClient, url, query)
	must(t, err)
	return reply
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until check gives nil.
func eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.After(2 * time.Minute)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		select {
		case <-deadline:
			t.Fatalf("gave up waiting: %v", err)
		case <-time.After(pause):
		}
	}
}

// unless gives an error if a condition does not hold, for eventually.
func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}
