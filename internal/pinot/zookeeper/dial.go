package zookeeper

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"
)

// dialer opens connections to single servers.
type dialer struct {
	secure *tls.Config // nil for plain text
	// failed hears why a server cannot be used, which the client itself would keep quiet.
	failed func(error)
}

func (d dialer) dial(network, address string, timeout time.Duration) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, timeout)
	if err == nil && d.secure != nil {
		conn, err = d.handshake(conn, address)
	}
	if err != nil {
		d.failed(err)
		return nil, err
	}
	return &connection{Conn: conn, failed: d.failed}, nil
}

// handshake starts TLS, and checks that the certificate is of the host that was dialled.
func (d dialer) handshake(plain net.Conn, address string) (net.Conn, error) {
	config := d.secure.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address) // it has been dialled
	conn := tls.Client(plain, config)
	ctx, cancel := context.WithTimeout(context.Background(), sessionTimeout)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		plain.Close()
		return nil, fmt.Errorf("start TLS with %s: %w", address, err)
	}
	return conn, nil
}

// connection watches over a server's first reply.
type connection struct {
	net.Conn
	failed   func(error)
	answered bool // only the client's one reader touches it
}

// Read reports a server that hangs up before it says anything. That is all that a
// client sees of a missing certificate, or of speaking plain text to a port for TLS.
func (c *connection) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.answered = c.answered || n > 0
	if err != nil && !c.answered {
		c.failed(fmt.Errorf("%v gave no answer, so it is not serving, or wants TLS or another certificate: %w", c.RemoteAddr(), err))
	}
	return n, err
}

// SetReadDeadline bounds the wait for the first reply, which the client lets take ten
// times as long as any other. A paused server accepts connections, and answers none.
func (c *connection) SetReadDeadline(t time.Time) error {
	latest := time.Now().Add(sessionTimeout)
	if t.After(latest) {
		t = latest
	}
	return c.Conn.SetReadDeadline(t)
}
