// Package rpc serves the broker's gRPC protocol, the service PinotQueryBroker.
//
// It only translates. Each call becomes a request to the query endpoint's /query/sql,
// and the reply becomes the protocol's blocks. So rights, rewriting and forwarding are
// the same as over HTTP, and Pinot's brokers need not have gRPC turned on.
package rpc

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"decant/broker"
)

const serviceName = "org.apache.pinot.common.proto.PinotQueryBroker"

// mostCalls is how many calls of one connection run at once. The client queues the others.
const mostCalls = 100

// Config is what the server needs.
type Config struct {
	// Queries serves the broker's HTTP routes.
	Queries http.Handler
	TLS     *tls.Config // nil for plain text
	// ClientTimeout is how long a client may take to open a connection, or to accept a block.
	ClientTimeout time.Duration
	Log           *slog.Logger
}

// NewServer makes a server, which has yet to be given a listener.
func NewServer(config Config) *grpc.Server {
	options := []grpc.ServerOption{grpc.ForceServerCodec(codec{}), grpc.ConnectionTimeout(config.ClientTimeout), grpc.MaxConcurrentStreams(mostCalls)}
	if config.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(config.TLS)))
	}
	server := grpc.NewServer(options...)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: serviceName,
		Streams:     []grpc.StreamDesc{{StreamName: "Submit", ServerStreams: true, Handler: config.submit}},
	}, nil)
	return server
}

// submit answers one query.
func (c Config) submit(_ any, stream grpc.ServerStream) error {
	var call message
	if err := stream.RecvMsg(&call); err != nil {
		return err
	}
	packer, err := newPacker(call.metadata)
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	defer packer.blocks.close()
	request, err := toHTTP(stream.Context(), call)
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	reply := serve(c.Queries, request, c.Log)
	defer reply.Close()
	blocks, err := translate(reply, packer)
	if err != nil {
		return err
	}
	if err := stream.SetHeader(metadata.Pairs(broker.ResultHeader, reply.result)); err != nil {
		return err
	}
	for _, block := range blocks {
		if err := c.send(stream, block); err != nil {
			return err
		}
	}
	return packer.blocks.drain(func(block message) error { return c.send(stream, block) })
}

// send gives up on a client that has stopped reading. The end of the call then ends the write.
func (c Config) send(stream grpc.ServerStream, block message) error {
	sent := make(chan error, 1)
	go func() { sent <- stream.SendMsg(&block) }()
	select {
	case err := <-sent:
		return err
	case <-time.After(c.ClientTimeout):
		return status.Error(codes.DeadlineExceeded, "the client accepted no block within --client-timeout")
	}
}

// bodyFields are the keys of a call's metadata that the broker reads as fields of the request.
var bodyFields = []string{"queryOptions", "trace"}

// notHeaders are the keys that are not passed on as headers, in lower case. The broker
// ignores "database" in a call, and the last ones would change how the reply is sent.
var notHeaders = []string{
	"queryoptions", "trace", "sql", "blockrowsize", "compression", "encoding", "database",
	"accept", "accept-encoding", "content-encoding", "content-length", "expect", "pinot-use-http-status-for-errors",
}

// toHTTP restates a call. The broker shows all of its metadata to the access plugin,
// so any key may say who is asking, and becomes a header if it can be one.
func toHTTP(ctx context.Context, call message) (*http.Request, error) {
	if !utf8.Valid(call.content) {
		return nil, errors.New("the SQL is not valid UTF-8")
	}
	fields := map[string]string{"sql": string(call.content)}
	header := http.Header{}
	for key, value := range call.metadata {
		if slices.Contains(bodyFields, key) {
			fields[key] = value
		}
		fitsHeader := httpguts.ValidHeaderFieldName(key) && httpguts.ValidHeaderFieldValue(value)
		if fitsHeader && !slices.Contains(notHeaders, strings.ToLower(key)) {
			header.Set(key, value)
		}
	}
	header.Set("Content-Type", "application/json")
	body, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "/query/sql", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	if sender, known := peer.FromContext(ctx); known {
		request.RemoteAddr = sender.Addr.String()
	}
	return request, nil
}
