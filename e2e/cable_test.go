package e2e

import (
	"bytes"
	encoding "encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"decant/internal/app"
)

// cable is a TCP proxy that can be cut, frozen or slowed.
type cable struct {
	address, far string
	// root, if set, is what Decant's root znode is renamed to, so that a Decant
	// behind the cable has a catalog of its own.
	root     string
	listener net.Listener
	latency  atomic.Int64

	mu     sync.Mutex
	isCut  bool
	conns  []net.Conn
	thawed chan struct{} // nil unless it is frozen
}

const decantRoot = "/decant"

// newCable leads to ZooKeeper, and to a new catalog there.
func newCable(t testing.TB, zooKeeper string) *cable {
	t.Helper()
	return (&cable{far: zooKeeper, root: "/" + unique("")[1:]}).another(t) // as long as decantRoot
}

// newHTTPCable leads to a broker or a controller.
func newHTTPCable(t testing.TB, url string) *cable {
	t.Helper()
	return (&cable{far: strings.TrimPrefix(url, "http://")}).another(t)
}

// another lays a second cable to the same place, which fails by itself.
func (c *cable) another(t testing.TB) *cable {
	t.Helper()
	next := &cable{far: c.far, root: c.root}
	must(t, next.listen())
	t.Cleanup(func() {
		_ = next.listener.Close()
		next.cut(true)
	})
	return next
}

func (c *cable) listen() (err error) {
	if c.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return err
	}
	c.address = c.listener.Addr().String()
	go func() {
		for {
			near, err := c.listener.Accept()
			if err != nil {
				return
			}
			c.join(near)
		}
	}()
	return nil
}

func (c *cable) url() string { return "http://" + c.address }

func (c *cable) asZooKeeper(config *app.Config) { config.ZK = c.address }

func (c *cable) join(near net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isCut {
		if far, err := net.Dial("tcp", c.far); err == nil {
			c.conns = append(c.conns, near, far)
			go c.relay(far, near, decantRoot, c.root)
			go c.relay(near, far, c.root, decantRoot)
			return
		}
	}
	_ = near.Close()
}

func (c *cable) relay(to, from net.Conn, old, renamed string) {
	type delivery struct {
		data []byte
		due  time.Time
	}
	underWay := make(chan delivery, 1024)
	go func() {
		defer close(underWay)
		for data := c.read(from); len(data) > 0; data = c.read(from) {
			if c.root != "" {
				data = bytes.ReplaceAll(data, []byte(old), []byte(renamed))
			}
			underWay <- delivery{data, time.Now().Add(time.Duration(c.latency.Load()))}
		}
	}()
	for next := range underWay {
		time.Sleep(time.Until(next.due))
		c.awaitThaw()
		if _, err := to.Write(next.data); err != nil {
			_ = from.Close()
		}
	}
	_ = to.Close()
}

// read gives nothing at the end. It reads ZooKeeper's packets whole, by the length
// that begins each, so that no path is split.
func (c *cable) read(from net.Conn) []byte {
	if c.root == "" {
		data := make([]byte, 8<<10)
		n, _ := from.Read(data)
		return data[:n]
	}
	var packet bytes.Buffer
	if _, err := io.CopyN(&packet, from, 4); err != nil {
		return nil
	}
	if _, err := io.CopyN(&packet, from, int64(encoding.BigEndian.Uint32(packet.Bytes()))); err != nil {
		return nil
	}
	return packet.Bytes()
}

func (c *cable) awaitThaw() {
	c.mu.Lock()
	thawed := c.thawed
	c.mu.Unlock()
	if thawed != nil {
		<-thawed
	}
}

// cut drops the connections, and says whether to drop new ones too.
func (c *cable) cut(refuse bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		_ = conn.Close()
	}
	c.isCut, c.conns = refuse, nil
}

// sever is what a crash of the far end looks like.
func (c *cable) sever() (mend func()) {
	c.cut(true)
	return sync.OnceFunc(func() { c.cut(false) })
}

// freeze is what a partition or a paused process looks like: connections stay open,
// and what is sent arrives only after the thaw.
func (c *cable) freeze() (thaw func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	thawed := make(chan struct{})
	c.thawed = thawed
	return sync.OnceFunc(func() { close(thawed) })
}

// slow delays everything, in both directions.
func (c *cable) slow() (restore func()) {
	c.latency.Store(int64(150 * time.Millisecond))
	return func() { c.latency.Store(0) }
}

// cableFaults are the ways in which a cable fails. Each gives its own remedy.
var cableFaults = map[string]func(*cable) func(){"down": (*cable).sever, "cut off": (*cable).freeze, "slow": (*cable).slow}
