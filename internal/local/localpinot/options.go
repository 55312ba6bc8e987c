// Package localpinot runs a real Apache Pinot on this machine, for the
// quickstart, the tests and the benchmarks: ZooKeeper, a controller, a broker
// and a server in one JVM.
//
// It needs a JDK, and Maven to download a release once per user. All its ports
// listen on loopback only.
package localpinot

import (
	"cmp"
	"fmt"
	"io"
	"os"
)

// DefaultVersion is the oldest release of Pinot that Decant supports.
const DefaultVersion = "0.11.0"

// Options configures a cluster. The zero value works.
type Options struct {
	// Version is the release to download. It is ignored if Home is set.
	Version string
	// Home is a folder of Pinot's jars, or an unpacked distribution.
	Home string
	// Dir keeps the cluster's data and ports from one start to the next. By
	// default a temporary folder is used, which goes when the cluster does.
	Dir string

	// ControllerPort and BrokerPort are free ones by default.
	ControllerPort, BrokerPort int
	// Settings are given to every role, and override this package's own.
	Settings map[string]string
	// ZooKeeperSettings are added to ZooKeeper's.
	ZooKeeperSettings map[string]string
	// Users turn on basic authentication on the controller and the broker.
	Users []User
	// Twin, if set, adds a second broker and a second server.
	Twin *Twin

	// Zone is the JVM's time zone, such as "Asia/Tokyo". The default is UTC.
	Zone string
	// Heap is the JVM's largest heap. The default is "4g".
	Heap string
	// JavaFlags are further arguments for the JVM.
	JavaFlags []string

	// Progress, if set, gets a line before each step that takes a while.
	Progress io.Writer
}

// Twin configures the second broker and server.
type Twin struct {
	// ServerLink, if set, is told ZooKeeper's address, and gives the one at which
	// the second server is to reach it. A proxy there can make that server lag.
	ServerLink func(zooKeeper string) string
}

// FromEnv returns the options that choose the Pinot under test, from
// DECANT_PINOT_HOME and DECANT_PINOT_VERSION.
func FromEnv() Options {
	return Options{Home: os.Getenv("DECANT_PINOT_HOME"), Version: os.Getenv("DECANT_PINOT_VERSION")}
}

func (o Options) withDefaults() Options {
	o.Version = cmp.Or(o.Version, DefaultVersion)
	o.Zone = cmp.Or(o.Zone, "UTC")
	o.Heap = cmp.Or(o.Heap, "4g")
	return o
}

func (o Options) report(format string, args ...any) {
	if o.Progress != nil {
		fmt.Fprintf(o.Progress, format+"\n", args...)
	}
}
