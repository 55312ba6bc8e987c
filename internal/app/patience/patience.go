// Package patience serves HTTP so that a slow client cannot hold a connection for
// ever. It limits the wait for each stretch of a request or a reply, never the whole,
// so that a long query and a large upload both get through.
package patience

import (
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// stretch is how many bytes a client must send or take within the timeout.
const stretch = 64 << 10

// Server is a server that waits for timeout on a request's head, and on each stretch
// of its body. Its replies are limited by Listener.
func Server(handler http.Handler, timeout time.Duration) *http.Server {
	// ReadTimeout alone serves a small body. net/http lifts it at the body's end.
	return &http.Server{ReadTimeout: timeout, IdleTimeout: 2 * time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength < 0 || r.ContentLength > stretch {
			body := &body{ReadCloser: r.Body, conn: http.NewResponseController(w), timeout: timeout}
			defer body.release()
			r = r.WithContext(r.Context()) // a copy, since the server looks at its own Body
			r.Body = body
		}
		handler.ServeHTTP(w, r)
	})}
}

// body counts only the time that it waits for the client, and not that in which its
// reader is held up.
type body struct {
	io.ReadCloser
	timeout time.Duration
	read    int           // of this stretch
	waited  time.Duration // for this stretch

	mu   sync.Mutex
	conn *http.ResponseController // nil once a deadline would hit something else
}

func (b *body) Read(p []byte) (int, error) {
	began := time.Now()
	b.mu.Lock()
	if b.conn != nil {
		_ = b.conn.SetReadDeadline(began.Add(b.timeout - b.waited)) // the read reports a closed connection
	}
	b.mu.Unlock()
	n, err := b.ReadCloser.Read(p[:min(len(p), stretch)])
	b.read += n
	b.waited += time.Since(began)
	if b.read >= stretch {
		b.read = 0
		b.waited = 0
	}
	if err != nil {
		b.release()
	}
	return n, err
}

func (b *body) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.conn = nil
}

// Listener gives connections that wait for timeout on each stretch that they write.
func Listener(inner net.Listener, timeout time.Duration) net.Listener {
	return listener{inner, timeout}
}

type listener struct {
	net.Listener
	timeout time.Duration
}

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{accepted, l.timeout}, nil
}

type conn struct {
	net.Conn
	timeout time.Duration
}

func (c *conn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		_ = c.SetWriteDeadline(time.Now().Add(c.timeout)) // the write reports a closed connection
		n, err = c.Conn.Write(p[written:min(len(p), written+stretch)])
		written += n
	}
	return written, err
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
