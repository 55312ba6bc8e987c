package patience

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const timeout = 30 * time.Second

// pipe is a listener with one connection, in memory, so that the clock can be fake.
type pipe chan net.Conn

func (p pipe) Accept() (net.Conn, error) {
	if c, ok := <-p; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (p pipe) Close() error   { close(p); return nil }
func (p pipe) Addr() net.Addr { return &net.TCPAddr{} }

// exchange runs a client against a handler, and gives the handler's error.
func exchange(t *testing.T, client func(net.Conn), handle func(http.ResponseWriter, *http.Request) error) (err error) {
	synctest.Test(t, func(*testing.T) {
		near, far := net.Pipe()
		port, handled := make(pipe, 1), make(chan error, 1)
		port <- far
		server := Server(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handled <- handle(w, r) }), timeout)
		go func() { _ = server.Serve(Listener(port, timeout)) }()
		client(near)
		select {
		case err = <-handled:
		case <-time.After(time.Hour):
			err = errNotHandled
		}
		_ = near.Close()
		_ = server.Close()
		time.Sleep(time.Minute) // net/http lingers on a connection that it gives up
	})
	return err
}

var errNotHandled = errors.New("no request was handled to its end")

func TestSending(t *testing.T) {
	for name, test := range map[string]struct {
		size, piece      int
		clientPause, own time.Duration
		want             error
	}{
		"a small body at once":     {size: 100, piece: 100},
		"a small body in a drip":   {size: 100, piece: 1, clientPause: time.Second, want: os.ErrDeadlineExceeded},
		"a large body in a drip":   {size: 9 * stretch, piece: 1000, clientPause: time.Second, want: os.ErrDeadlineExceeded},
		"a long and steady upload": {size: 9 * stretch, piece: stretch, clientPause: timeout - time.Second},
		"an upload that we hold":   {size: 9 * stretch, piece: stretch, own: 2 * timeout},
	} {
		t.Run(name, func(t *testing.T) {
			err := exchange(t, func(c net.Conn) {
				go func() { _, _ = io.Copy(io.Discard, c) }()
				_, err := fmt.Fprintf(c, "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n", test.size)
				for sent := 0; sent < test.size && err == nil; sent += test.piece {
					time.Sleep(test.clientPause)
					_, err = c.Write(make([]byte, test.piece))
				}
			}, func(_ http.ResponseWriter, r *http.Request) error {
				time.Sleep(test.own)
				if _, err := io.ReadAll(r.Body); err != nil {
					return err
				}
				_, _ = r.Body.Read(make([]byte, 1)) // as a proxy does, to find a surplus
				time.Sleep(10 * timeout)            // a long query
				return r.Context().Err()
			})
			if !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
		})
	}
}

func TestAnUnfinishedHeadIsCutOff(t *testing.T) {
	err := exchange(t, func(c net.Conn) {
		began := time.Now()
		_, _ = io.WriteString(c, "GET / HTTP/1.1\r\nHost: h\r\n")
		if _, _ = io.ReadAll(c); time.Since(began) != timeout {
			t.Errorf("cut off after %v", time.Since(began))
		}
	}, func(http.ResponseWriter, *http.Request) error { return nil })
	if !errors.Is(err, errNotHandled) {
		t.Error(err)
	}
}

func TestReceiving(t *testing.T) {
	for pause, want := range map[time.Duration]error{timeout / 3: nil, timeout + time.Second: os.ErrDeadlineExceeded} {
		err := exchange(t, func(c net.Conn) {
			_, _ = io.WriteString(c, "GET / HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n")
			for reader, err := bufio.NewReader(c), error(nil); err == nil; _, err = reader.Discard(stretch) {
				time.Sleep(pause)
			}
		}, func(w http.ResponseWriter, _ *http.Request) error {
			_, err := io.WriteString(w, strings.Repeat("x", 20*stretch))
			return err
		})
		if !errors.Is(err, want) {
			t.Errorf("a stretch every %v: got %v, want %v", pause, err, want)
		}
	}
}
