package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"decant/internal/app"
)

// serverFlags are the flags of the commands that open the catalog.
type serverFlags struct {
	app.Config
	LogLevel  slog.Level `default:"info" placeholder:"LEVEL" help:"The least severe messages to log: debug, info, warn or error."`
	LogFormat string     `default:"text" enum:"text,json" help:"How to write the log: text, or json with one object a line."`
}

// config completes the flags with what comes from the environment.
func (c *serverFlags) config() app.Config {
	c.Now, c.Credentials, c.ZKAuth = time.Now, os.Getenv("DECANT_PINOT_AUTH"), os.Getenv("DECANT_ZK_AUTH")
	c.CatalogAuth = os.Getenv("DECANT_CATALOG_AUTH")
	c.S3Auth = os.Getenv("AWS_ACCESS_KEY_ID") + ":" + os.Getenv("AWS_SECRET_ACCESS_KEY") + ":" + os.Getenv("AWS_SESSION_TOKEN")
	c.Log = c.logger(os.Stderr)
	return c.Config
}

type serveCommand struct{ serverFlags }

func (c *serveCommand) Run() error {
	ctx := untilSignal()
	config := c.config()
	config.LimitMemory()
	decant, err := app.Start(config)
	if err != nil {
		return err
	}
	defer decant.Close()
	c.Log.Info("serving", "queries", decant.QueryURL, "admin", decant.AdminURL)
	return decant.Wait(ctx)
}

func (c *serverFlags) logger(to io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "text" {
		return slog.New(slog.NewTextHandler(to, options))
	}
	// JSON would otherwise show the fields of a range, or a duration as nanoseconds.
	options.ReplaceAttr = func(_ []string, attribute slog.Attr) slog.Attr {
		if value, ok := attribute.Value.Any().(fmt.Stringer); ok && attribute.Key != slog.TimeKey {
			return slog.String(attribute.Key, value.String())
		}
		return attribute
	}
	return slog.New(slog.NewJSONHandler(to, options))
}

func (*serveCommand) examples() string {
	return `  decant serve --controller http://pinot:9000
  decant serve --controller http://pinot:9000 --zk zk1:2181,zk2:2181 --listen :8199 --admin-listen :9199
  DECANT_CONTROLLER=https://pinot:9443 decant serve --pinot-credentials /run/secrets/pinot`
}
