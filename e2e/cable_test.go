package e2e

import (
	"bytes"
	encoding "encoding/binary"
	"io"
	"net"
	"sync"
	"testing"

	"decant/internal/app"
)

// cable is a TCP proxy to ZooKeeper that can be cut. It also renames Decant's root
// znode, so that a Decant behind it has a catalog of its own.
type cable struct {
	address, root string

	mu    sync.Mutex
	isCut bool
	conns []net.Conn
}

const decantRoot = "/decant"

func newCable(t testing.TB, zooKeeper string) *cable {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	c := &cable{address: listener.Addr().String(), root: "/" + unique("")[1:]} // as long as decantRoot
	t.Cleanup(func() {
		_ = listener.Close()
		c.cut(true)
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			c.join(near, zooKeeper)
		}
	}()
	return c
}

func (c *cable) asZooKeeper(config *app.Config) { config.ZK = c.address }

func (c *cable) join(near net.Conn, zooKeeper string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isCut {
		if far, err := net.Dial("tcp", zooKeeper); err == nil {
			c.conns = append(c.conns, near, far)
			go relayPackets(far, near, decantRoot, c.root)
			go relayPackets(near, far, c.root, decantRoot)
			return
		}
	}
	_ = near.Close()
}

// relayPackets copies packets, each of which begins with its length.
func relayPackets(to, from net.Conn, old, renamed string) {
	defer func() { _ = to.Close() }()
	for {
		packet := bytes.NewBuffer(nil)
		if _, err := io.CopyN(packet, from, 4); err != nil {
			return
		}
		if _, err := io.CopyN(packet, from, int64(encoding.BigEndian.Uint32(packet.Bytes()))); err != nil {
			return
		}
		if _, err := to.Write(bytes.ReplaceAll(packet.Bytes(), []byte(old), []byte(renamed))); err != nil {
			return
		}
	}
}

// cut drops the connections, and says whether to refuse new ones.
func (c *cable) cut(refuse bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		_ = conn.Close()
	}
	c.isCut, c.conns = refuse, nil
}
