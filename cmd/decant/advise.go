package main

import (
	"os"

	"decant/internal/app"
	"decant/internal/console"
)

type adviseCommand struct {
	Controller       string   `required:"" placeholder:"URL" help:"Pinot's controller. The cluster is only read, for schemas and samples."`
	Broker           []string `placeholder:"URL" help:"A broker to use. By default they are discovered from the controller."`
	PinotCredentials string   `placeholder:"FILE" help:"A file with credentials for Pinot: user:password, or an Authorization value. DECANT_PINOT_AUTH may hold them instead."`
	PinotCA          string   `name:"pinot-ca" placeholder:"FILE" help:"The authorities to trust for Pinot's certificates. By default, the system's."`
	PinotCert        string   `placeholder:"FILE" help:"A PEM certificate chain to show Pinot, if it asks for one."`
	PinotKey         string   `placeholder:"FILE" help:"The key of --pinot-cert."`
	console.AdviseConfig
}

func (c *adviseCommand) Run() error {
	config := app.Defaults(c.Controller)
	config.Broker, config.PinotCredentials, config.Credentials = c.Broker, c.PinotCredentials, os.Getenv("DECANT_PINOT_AUTH")
	config.PinotCA, config.PinotCert, config.PinotKey = c.PinotCA, c.PinotCert, c.PinotKey
	cluster, err := config.Cluster()
	if err != nil {
		return err
	}
	c.In, c.Out, c.Status = os.Stdin, os.Stdout, os.Stderr
	return console.Advise(untilSignal(), c.AdviseConfig, cluster)
}

func (*adviseCommand) examples() string {
	return `  decant advise dashboard.sql --controller http://pinot:9000
  decant advise pinotBroker.log pinotBroker.log.1.gz --controller http://pinot:9000 > views.sql
  grep -h requestId= logs/*.log | decant advise - --controller http://pinot:9000 --json`
}
