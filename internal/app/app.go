// Package app wires Decant's parts into a running server, for the serve command,
// the quickstart and the tests.
package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/app/patience"
	"decant/internal/pinot"
)

// App is a running Decant.
type App struct {
	// QueryURL stands in for the broker, and AdminURL for the controller.
	QueryURL, AdminURL string
	// GRPCAddress stands in for the broker's gRPC port. It is empty without --grpc-listen.
	GRPCAddress string

	adminPort int

	config  Config
	client  *pinot.Client
	catalog *catalog.Catalog
	monitor *freshness.Monitor

	started time.Time
	synced  atomic.Pointer[time.Time] // when ZooKeeper's catalog was last read
	healthy atomic.Bool
	drains  []func(context.Context) // each stops one server, abruptly if ctx ends first
	cancel  context.CancelFunc
	running sync.WaitGroup
	closers []func() // run last first
	failed  chan error
}

// Start opens the catalog and both ports. It does not wait for Pinot or ZooKeeper;
// Ready does.
func Start(config Config) (*App, error) {
	ctx, cancel := context.WithCancel(context.Background())
	a := &App{config: config, started: config.Now(), cancel: cancel, failed: make(chan error, 4)}
	if err := a.start(ctx); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// connect reads the config, and makes the client of Pinot.
func (a *App) connect() (*settings, error) {
	settings, err := a.config.parse()
	if err != nil {
		return nil, err
	}
	a.client = pinot.NewClient(settings.pinot)
	a.closers = append(a.closers, a.client.Close)
	return settings, nil
}

func (a *App) start(ctx context.Context) error {
	settings, err := a.connect()
	if err != nil {
		return err
	}
	if err := a.openCatalog(ctx, settings.security); err != nil {
		return err
	}
	queryPort, err := a.listen(a.config.Listen, "--listen")
	if err != nil {
		return err
	}
	adminPort, err := a.listen(a.config.AdminListen, "--admin-listen")
	if err != nil {
		return err
	}
	grpcPort, err := a.listenForGRPC(settings)
	if err != nil {
		return err
	}
	scheme := "http://"
	if settings.serverTLS != nil {
		scheme = "https://"
	}
	a.QueryURL, a.AdminURL = scheme+queryPort.Addr().String(), scheme+adminPort.Addr().String()
	if settings.advertise.Port == 0 {
		settings.advertise.Port = queryPort.Addr().(*net.TCPAddr).Port
	}
	a.adminPort = adminPort.Addr().(*net.TCPAddr).Port
	queries, admin, err := a.wire(ctx, settings)
	if err != nil {
		return err
	}
	a.serve(queryPort, queries, settings.security)
	a.serve(adminPort, admin, settings.security)
	if grpcPort != nil {
		a.serveGRPC(grpcPort, queries, settings.security)
	}
	return nil
}

func (a *App) listen(address, flag string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; free the port, or choose another with %s", address, err, flag)
	}
	a.closers = append(a.closers, func() { _ = listener.Close() })
	return listener, nil
}

func (a *App) serve(listener net.Listener, handler http.Handler, security security) {
	server := patience.Server(security.origins.Guard(handler), a.config.ClientTimeout)
	server.ErrorLog = slog.NewLogLogger(a.config.Log.Handler(), slog.LevelDebug)
	listener = patience.Listener(listener, a.config.ClientTimeout)
	if security.serverTLS != nil {
		listener = tls.NewListener(listener, security.serverTLS)
	}
	a.drains = append(a.drains, func(ctx context.Context) {
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	})
	a.running.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			a.failed <- err
		}
	})
}

// Wait returns when ctx ends, or with the error that keeps Decant from serving.
func (a *App) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-a.failed:
		return err
	}
}

// drainTime is how long Close lets requests under way finish.
const drainTime = 15 * time.Second

// Close drains requests, and then stops everything.
func (a *App) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	var draining sync.WaitGroup
	for _, drain := range a.drains {
		draining.Go(func() { drain(ctx) })
	}
	draining.Wait()
	a.cancel()
	a.running.Wait()
	for len(a.closers) > 0 {
		last := len(a.closers) - 1
		a.closers[last]()
		a.closers = a.closers[:last]
	}
}
