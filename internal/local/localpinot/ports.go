package localpinot

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
)

const (
	loopback  = "127.0.0.1"
	portsFile = "ports.json"
)

// ports are saved with a cluster's data. Pinot names its instances after them,
// so a restart on other ports would leave every segment on a dead server.
type ports struct {
	ZooKeeper, Controller int
	pairPorts
	Twin pairPorts `json:",omitzero"`
}

// pairPorts are those of one broker and one server.
type pairPorts struct {
	Broker, BrokerMailbox                                 int
	ServerAdmin, ServerNetty, ServerWorker, ServerMailbox int
}

func (p *pairPorts) all() []*int {
	return []*int{&p.Broker, &p.BrokerMailbox, &p.ServerAdmin, &p.ServerNetty, &p.ServerWorker, &p.ServerMailbox}
}

// choosePorts prefers the ports that were asked for, then those saved in Dir,
// and then free ones.
func choosePorts(o Options) (ports, error) {
	p, err := loadPorts(o.Dir)
	if err != nil {
		return ports{}, err
	}
	p.Controller, p.Broker = cmp.Or(o.ControllerPort, p.Controller), cmp.Or(o.BrokerPort, p.Broker)
	wanted := append([]*int{&p.Controller, &p.ZooKeeper}, p.all()...)
	if o.Twin != nil {
		wanted = append(wanted, p.Twin.all()...)
	}
	err = reserve(wanted...)
	return p, err
}

// reserve checks that the ports are free and replaces each zero. It holds them
// all until it returns, so that no two are the same.
func reserve(wanted ...*int) error {
	if len(wanted) == 0 {
		return nil
	}
	port := wanted[0]
	listener, err := listen(*port)
	if err != nil {
		return fmt.Errorf("port %d is not free for Pinot: stop the program that uses it, or choose another port (%w)", *port, err)
	}
	defer listener.Close()
	*port = listener.Addr().(*net.TCPAddr).Port
	return reserve(wanted[1:]...)
}

// Free ports are picked below those that systems give to outgoing connections,
// one of which could take a port in the seconds before the JVM binds it.
const lowestPort, lowestEphemeralPort = 15000, 32768

func listen(port int) (listener net.Listener, err error) {
	if port != 0 {
		return net.Listen("tcp", address(port))
	}
	for range 100 {
		listener, err = net.Listen("tcp", address(lowestPort+rand.IntN(lowestEphemeralPort-lowestPort)))
		if err == nil {
			break
		}
	}
	return listener, err
}

func loadPorts(dir string) (ports, error) {
	var p ports
	if dir == "" {
		return p, nil
	}
	data, err := os.ReadFile(filepath.Join(dir, portsFile))
	if err == nil {
		err = json.Unmarshal(data, &p)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return p, fmt.Errorf("read the ports of the cluster in %s: %w", dir, err)
	}
	return p, nil
}

func (p ports) save(dir string) error {
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, portsFile), data, 0o600)
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

func httpURL(port int) string { return "http://" + address(port) }
