package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"decant/internal/app"
)

type serveCommand struct {
	app.Config
	LogLevel slog.Level `default:"info" placeholder:"LEVEL" help:"The least severe messages to log: debug, info, warn or error."`
}

func (c *serveCommand) Run(ctx context.Context) error {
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
