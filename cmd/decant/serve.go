package main

import (
	"log/slog"
	"os"
	"time"

	"decant/internal/app"
)

type serveCommand struct {
	app.Config
	LogLevel slog.Level `default:"info" placeholder:"LEVEL" help:"The least severe messages to log: debug, info, warn or error."`
}

func (c *serveCommand) Run() error {
	ctx := untilSignal()
	c.Now, c.Credentials = time.Now, os.Getenv("DECANT_PINOT_AUTH")
	c.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: c.LogLevel}))
	decant, err := app.Start(c.Config)
	if err != nil {
		return err
	}
	defer decant.Close()
	c.Log.Info("serving", "queries", decant.QueryURL, "admin", decant.AdminURL)
	return decant.Wait(ctx)
}

func (*serveCommand) examples() string {
	return `  decant serve --controller http://pinot:9000
  decant serve --controller http://pinot:9000 --zk zk1:2181,zk2:2181 --listen :8199 --admin-listen :9199
  DECANT_CONTROLLER=https://pinot:9443 decant serve --pinot-credentials /run/secrets/pinot`
}
