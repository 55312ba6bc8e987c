package app

import (
	"context"
	"errors"
	"net"
	"net/http"

	"google.golang.org/grpc"

	"decant/broker/rpc"
)

// listenForGRPC gives nil without --grpc-listen.
func (a *App) listenForGRPC(settings *settings) (net.Listener, error) {
	if a.config.GRPCListen == "" {
		return nil, nil
	}
	listener, err := a.listen(a.config.GRPCListen, "--grpc-listen")
	if err != nil {
		return nil, err
	}
	a.GRPCAddress = listener.Addr().String()
	settings.advertise.GRPCPort = listener.Addr().(*net.TCPAddr).Port
	return listener, nil
}

func (a *App) serveGRPC(listener net.Listener, queries http.Handler, security security) {
	server := rpc.NewServer(rpc.Config{Queries: queries, TLS: security.serverTLS, ClientTimeout: a.config.ClientTimeout, Log: a.config.Log})
	a.drains = append(a.drains, func(ctx context.Context) {
		defer context.AfterFunc(ctx, server.Stop)()
		server.GracefulStop()
	})
	a.running.Go(func() {
		if err := server.Serve(listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			a.failed <- err
		}
	})
}
