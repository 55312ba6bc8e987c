package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
)

// relay stands between Decant and the controller, and counts the bytes of the replies, headers included.
type relay struct {
	url     string
	server  *http.Server
	replied atomic.Int64
}

func startRelay(controller *url.URL) (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &relay{url: "http://" + listener.Addr().String()}
	proxy := httputil.NewSingleHostReverseProxy(controller)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // Decant reports the failures that matter
	proxy.Transport = &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 16, DialContext: r.dial}
	r.server = &http.Server{Handler: proxy}
	go func() { _ = r.server.Serve(listener) }()
	return r, nil
}

func (r *relay) close() { _ = r.server.Close() }

func (r *relay) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return countedConn{conn, &r.replied}, nil
}

type countedConn struct {
	net.Conn
	read *atomic.Int64
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, err
}

// traffic is what Decant has asked of Pinot.
type traffic struct {
	// brokerQueries is NaN if the broker does not number its replies.
	brokerQueries   float64
	controllerBytes int64
}

// meter starts to count Decant's traffic, and gives a function that reads the count.
//
// A relay before the broker would add a hop to Decant's times alone. So the count of
// queries comes from the serial numbers that the broker gives to all its requests, less
// the benchmark's own. Any other client of the broker is counted as Decant.
func (d *decant) meter(ctx context.Context, table string) (read func() traffic) {
	first, known := d.rig.othersRequests(ctx, table)
	bytes := d.controller.replied.Load()
	return func() traffic {
		used := traffic{brokerQueries: math.NaN(), controllerBytes: d.controller.replied.Load() - bytes}
		last, stillKnown := d.rig.othersRequests(ctx, table)
		if known && stillKnown {
			used.brokerQueries = float64(last - first)
		}
		return used
	}
}

// othersRequests rises by one with each query that the broker gets from another client.
func (r *rig) othersRequests(ctx context.Context, table string) (count int64, known bool) {
	reply, err := r.ask(ctx, r.broker, "SELECT COUNT(*) FROM "+table+" WHERE callstarttimemillis < 0")
	if err != nil {
		return 0, false
	}
	var numbered struct{ RequestID json.Number }
	if json.Unmarshal(reply.Body, &numbered) != nil {
		return 0, false
	}
	serial, err := numbered.RequestID.Int64()
	return serial - r.ownRequests.Load(), err == nil
}
