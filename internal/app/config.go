package app

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/robfig/cron/v3"

	"decant/internal/app/credentials"
	"decant/internal/pinot"
	"decant/web"
)

// Config is the flags of decant serve.
type Config struct {
	Controller       string   `required:"" placeholder:"URL" help:"Pinot's controller."`
	Broker           []string `placeholder:"URL" help:"A broker to use; repeat for several. By default they are discovered from the controller."`
	ZK               string   `name:"zk" placeholder:"HOSTS[/chroot]" help:"Pinot's ZooKeeper: keeps the catalog there, for several instances, and watches it for changes."`
	DataDir          string   `default:"decant-data" help:"The folder of the shapes of recent queries and, without --zk, of the catalog file."`
	Listen           string   `default:"127.0.0.1:8199" help:"The address that stands in for the broker."`
	AdminListen      string   `default:"127.0.0.1:9199" help:"The address that stands in for the controller."`
	GRPCListen       string   `name:"grpc-listen" placeholder:"ADDRESS" help:"An address, such as :8110, that stands in for the broker's gRPC port. By default gRPC is not served."`
	Advertise        string   `placeholder:"HOST[:PORT]" help:"What broker discovery answers name. By default, the host that the client used, and the port of --listen."`
	PinotCredentials string   `placeholder:"FILE" help:"A file with Decant's own credentials: user:password, or an Authorization value such as \"Bearer ...\". DECANT_PINOT_AUTH may hold them instead."`

	Rewrite            bool          `default:"true" help:"Answer queries from views. With --rewrite=false all are forwarded."`
	LearnCosts         bool          `default:"true" help:"Time each shape of query, and forward those that the broker answers sooner than the views do."`
	Memory             Size          `default:"512MiB" placeholder:"SIZE" help:"How much memory holds views' parts, to answer with no trip to the broker. 0 turns that off."`
	PollInterval       time.Duration `default:"2s" help:"How often a base table is checked for changes while no query asks for it."`
	FreshnessWait      time.Duration `default:"200ms" help:"How long a query waits for its table to be confirmed unchanged, before it is forwarded."`
	DiscoverZK         bool          `name:"discover-zk" default:"true" help:"Without --zk, watch for changes in the ZooKeeper that the controller names. With --discover-zk=false, or if it is out of reach, the controller is asked."`
	Debounce           time.Duration `default:"5s" help:"How long a table must be quiet before its buckets are rebuilt."`
	RefreshCron        string        `placeholder:"SPEC" help:"When to refresh the views that name no schedule, in UTC, such as \"0 * * * *\". By default, whenever segments change."`
	RefreshConcurrency int           `default:"2" help:"The most buckets, or runs of small ones, that are built at once."`
	BuildTimeout       time.Duration `default:"10m" help:"The longest that one bucket's build may take."`
	PartGrace          time.Duration `default:"1m" help:"How long a replaced part is kept for queries under way."`

	Verify            float64 `placeholder:"SHARE" help:"The share of rewritten queries, such as 0.01, to run on the base table too. A view that proves wrong is quarantined. By default none, or all with --shadow."`
	VerifyConcurrency int     `default:"2" help:"The most queries that are verified at once. Others go unverified."`
	Shadow            bool    `help:"Give every caller the broker's answer, and only compare it with the views'."`

	AutoViews Size `placeholder:"SIZE" help:"Let Decant create, widen, merge and drop views from its traffic, within this much of Pinot's storage, such as 20GiB. By default it does not."`

	SecurityFlags `embed:""`
	SinkFlags     `embed:""`

	// Credentials are used if PinotCredentials names no file. They are no flag,
	// since other users can read a process's arguments.
	Credentials string           `kong:"-"`
	Now         func() time.Time `kong:"-"`
	Log         *slog.Logger     `kong:"-"`
}

// Defaults is the Config for a controller, with every other flag left out.
func Defaults(controller string) Config {
	config := Config{Now: time.Now, Log: slog.Default()}
	if _, err := kong.Must(&config).Parse([]string{"--controller=" + controller}); err != nil {
		panic(err) // a bad default
	}
	return config
}

// settings is what the flags' texts stand for.
type settings struct {
	pinot     pinot.Config
	cron      cron.Schedule
	advertise web.Address
	security
}

func (c Config) parse() (*settings, error) {
	s := &settings{}
	var err error
	s.pinot.Controller, err = parseURL("--controller", c.Controller)
	if err != nil {
		return nil, err
	}
	for _, text := range c.Broker {
		broker, err := parseURL("--broker", text)
		if err != nil {
			return nil, err
		}
		s.pinot.Brokers = append(s.pinot.Brokers, broker)
	}
	s.pinot.Authorization, err = credentials.Authorization(c.PinotCredentials, c.Credentials)
	if err != nil {
		return nil, fmt.Errorf("--pinot-credentials: %w", err)
	}
	s.cron, err = parseCron(c.RefreshCron)
	if err != nil {
		return nil, err
	}
	s.advertise, err = parseAddress(c.Advertise)
	if err != nil {
		return nil, err
	}
	s.security, err = c.parseSecurity()
	if err != nil {
		return nil, err
	}
	s.pinot.TLS = s.pinotTLS
	return s, c.checkNumbers()
}

func (c Config) checkNumbers() error {
	switch {
	case c.PollInterval <= 0 || c.PollInterval > 20*time.Second:
		return errors.New("--poll-interval must be above 0 and at most 20s, since a table that goes unchecked for 30s is not refreshed")
	case c.FreshnessWait < 0:
		return errors.New("--freshness-wait cannot be negative")
	case c.RefreshConcurrency < 1:
		return errors.New("--refresh-concurrency must be at least 1")
	case !(c.Verify >= 0 && c.Verify <= 1):
		return errors.New("--verify must be a share from 0 to 1, such as 0.01 for one query in a hundred")
	case c.VerifyConcurrency < 1:
		return errors.New("--verify-concurrency must be at least 1")
	case c.Shadow && !c.Rewrite:
		return errors.New("--shadow has nothing to compare with --rewrite=false")
	case c.AutoViews > 0 && (c.Shadow || !c.Rewrite):
		return errors.New("--auto-views would make views that answer no query with --shadow or --rewrite=false; SUGGEST MATERIALIZED VIEWS proposes views without making them")
	case c.AutoViews > 0 && c.AutoViews < 1<<10:
		return errors.New("--auto-views is a number of bytes, and no view fits into so few; give it a unit, as in 20GiB")
	case c.BuildTimeout < time.Millisecond || c.Debounce < 0 || c.PartGrace < 0:
		return errors.New("--build-timeout must be positive, and --debounce and --part-grace cannot be negative")
	}
	return nil
}

func parseURL(flag, text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, fmt.Errorf("%s must be a URL such as http://pinot:9000", flag)
	case u.User != nil:
		return nil, fmt.Errorf("%s holds credentials; put them in the file that --pinot-credentials names", flag)
	}
	return u, nil
}

// parseCron takes five fields, or Quartz's six, which begin with the second.
func parseCron(spec string) (cron.Schedule, error) {
	if spec == "" {
		return nil, nil
	}
	parser := cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	schedule, err := parser.Parse(spec)
	if err != nil {
		return nil, fmt.Errorf("--refresh-cron: %w; write a schedule such as \"0 * * * *\" or \"@every 10m\"", err)
	}
	return schedule, nil
}

func parseAddress(text string) (web.Address, error) {
	text = strings.TrimSuffix(strings.TrimPrefix(text, "http://"), "/")
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = text, "0"
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || strings.Contains(host, "/") {
		return web.Address{}, errors.New("--advertise must be a host, or a host and a port")
	}
	return web.Address{Host: host, Port: int(number)}, nil
}
