package app

import (
	"context"
	"errors"
	"net/http"
	"time"

	"decant/internal/clock"
)

// warmUp is how long after its start Decant waits for its views before it calls
// itself healthy. It forwards queries all the while.
const warmUp = 3 * time.Second

// unready says why Decant cannot serve, or gives nil.
func (a *App) unready() error {
	if !a.client.HasBroker() {
		return errors.New("no broker is known yet")
	}
	if a.config.Now().Sub(a.started) >= warmUp {
		return nil
	}
	if err := a.catalog.Unread(); err != nil {
		return err
	}
	for _, view := range a.catalog.Snapshot().Views {
		if table := a.monitor.Table(view.Base); table != nil && table.Settings == nil && table.Err == nil {
			return errors.New("the base tables have not been checked yet")
		}
	}
	return nil
}

func (a *App) health(w http.ResponseWriter, _ *http.Request) {
	if !a.healthy.Load() {
		if err := a.unready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		a.healthy.Store(true)
	}
	w.Header().Set("Content-Type", "text/plain")
	_, _ = w.Write([]byte("OK"))
}

// Ready waits until Decant can serve.
func (a *App) Ready(ctx context.Context) error {
	for {
		err := a.unready()
		if err == nil {
			return nil
		}
		if clock.Sleep(ctx, 20*time.Millisecond) != nil {
			return err
		}
	}
}
