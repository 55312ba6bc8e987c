package main

import (
	"context"
	"os"

	"decant/internal/console"
)

type sqlCommand struct{ console.Config }

func (c *sqlCommand) Run() error {
	c.Auth, c.In, c.Out, c.Status = os.Getenv("DECANT_AUTH"), os.Stdin, os.Stdout, os.Stderr
	return console.Run(context.Background(), c.Config)
}

func (*sqlCommand) examples() string {
	return `  decant sql
  decant sql "SHOW MATERIALIZED VIEWS"
  decant sql --file views.sql --url http://decant:9199 --credentials ~/.pinot-login
  echo "SELECT orgid, COUNT(*) FROM cdr_events GROUP BY orgid" | decant sql --format csv > calls.csv`
}
