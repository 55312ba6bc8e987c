package localpinot

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// ClusterName is the cluster's name in ZooKeeper.
const ClusterName = "local"

// settings are the contents of one properties file.
type settings map[string]string

var (
	keyEscaper   = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, " ", `\ `, "=", `\=`, ":", `\:`)
	valueEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)
)

func (s settings) encode() []byte {
	var out []byte
	for _, key := range slices.Sorted(maps.Keys(s)) {
		out = fmt.Appendf(out, "%s=%s\n", keyEscaper.Replace(key), valueEscaper.Replace(s[key]))
	}
	return out
}

// merge lets later layers override earlier ones.
func merge(layers ...settings) settings {
	merged := settings{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

func zooKeeperSettings(dir string, p ports) settings {
	return settings{
		"clientPortAddress": loopback,
		"clientPort":        strconv.Itoa(p.ZooKeeper),
		"dataDir":           filepath.Join(dir, "zookeeper"),
		"tickTime":          "2000",
		"maxClientCnxns":    "0",
		"maxSessionTimeout": "120000",
		"forceSync":         "no",
		// Its HTTP server would take port 8080.
		"admin.enableServer": "false",
	}
}

// pinotSettings returns the settings of each role, by the name that Launch.java knows it by.
func pinotSettings(dir string, p ports, o Options) map[string]settings {
	common := settings{
		"pinot.zk.server":    address(p.ZooKeeper),
		"pinot.cluster.name": ClusterName,
		// Every host is given, but servers work out a default all the same. Without this they
		// look for a route to the internet, which a JVM that is kept to loopback lacks.
		"pinot.set.instance.id.to.hostname": "true",
		// Later releases have these by default. Null handling needs the second.
		"pinot.multistage.engine.enabled":               "true",
		"pinot.server.instance.currentDataTableVersion": "4",
	}
	auth := authSettings(o.Users)
	roles := map[string]settings{"controller": merge(common, controllerSettings(dir, p), auth.controller, o.Settings)}
	addPair := func(suffix string, pair pairPorts) {
		roles["broker"+suffix] = merge(common, brokerSettings(pair), auth.broker, o.Settings)
		roles["server"+suffix] = merge(common, serverSettings(dir, "server"+suffix, pair), auth.server, o.Settings)
	}
	addPair("", p.pairPorts)
	if o.Twin != nil {
		addPair("2", p.Twin)
		if link := o.Twin.ServerLink; link != nil {
			roles["server2"]["pinot.zk.server"] = link(address(p.ZooKeeper))
		}
	}
	return roles
}

func controllerSettings(dir string, p ports) settings {
	return merge(httpListener("controller", p.Controller), settings{
		"controller.helix.cluster.name":        ClusterName,
		"controller.zk.str":                    address(p.ZooKeeper),
		"controller.host":                      loopback,
		"controller.vip.host":                  loopback,
		"controller.vip.port":                  strconv.Itoa(p.Controller),
		"controller.access.protocols.http.vip": "true",
		"controller.data.dir":                  filepath.Join(dir, "controller"),
		"controller.local.temp.dir":            filepath.Join(dir, "tmp", "controller"),
	})
}

func brokerSettings(p pairPorts) settings {
	return merge(httpListener("pinot.broker.client", p.Broker), settings{
		"pinot.broker.hostname":       loopback,
		"pinot.query.runner.hostname": loopback,
		"pinot.query.runner.port":     strconv.Itoa(p.BrokerMailbox),
	})
}

func serverSettings(dir, role string, p pairPorts) settings {
	return merge(httpListener("pinot.server.adminapi", p.ServerAdmin), settings{
		"pinot.server.netty.host":             loopback,
		"pinot.server.netty.port":             strconv.Itoa(p.ServerNetty),
		"pinot.server.grpc.enable":            "false",
		"pinot.query.server.port":             strconv.Itoa(p.ServerWorker),
		"pinot.query.runner.port":             strconv.Itoa(p.ServerMailbox),
		"pinot.server.instance.dataDir":       filepath.Join(dir, role),
		"pinot.server.instance.segmentTarDir": filepath.Join(dir, "tmp", role),
		// Its own check looks only every ten seconds. We ask /health instead.
		"pinot.server.startup.enableServiceStatusCheck": "false",
	})
}

// httpListener uses the long form because the plain port settings bind every interface.
func httpListener(prefix string, port int) settings {
	return settings{
		prefix + ".access.protocols":           "http",
		prefix + ".access.protocols.http.host": loopback,
		prefix + ".access.protocols.http.port": strconv.Itoa(port),
	}
}
