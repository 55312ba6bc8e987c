package app

import (
	"crypto/tls"
	"fmt"
	"os"
	"time"

	"decant/internal/sink"
)

// SinkFlags say where sinks may write.
type SinkFlags struct {
	SinkBroker      []string `placeholder:"HOST:PORT" help:"A Kafka broker that sinks may write to; repeat for every broker of the cluster. By default none."`
	SinkFolder      []string `placeholder:"DIR" sep:"none" help:"A folder below which sinks may write Parquet files; repeat for several. By default none."`
	SinkTLS         bool     `name:"sink-tls" help:"Reach Kafka through TLS, trusting the system's certificates."`
	SinkCredentials string   `placeholder:"FILE" help:"A file with mechanism:user:password, for Kafka's SASL."`
}

func (f SinkFlags) targets() (*sink.Targets, error) {
	targets := &sink.Targets{}
	for _, broker := range f.SinkBroker {
		if err := targets.Brokers.Allow(broker); err != nil {
			return nil, fmt.Errorf("--sink-broker: %w", err)
		}
	}
	for _, folder := range f.SinkFolder {
		if err := targets.Folders.Add(folder); err != nil {
			return nil, fmt.Errorf("--sink-folder: %w", err)
		}
	}
	if f.SinkTLS {
		targets.Brokers.UseTLS(&tls.Config{MinVersion: tls.VersionTLS12})
	}
	if f.SinkCredentials != "" {
		content, err := os.ReadFile(f.SinkCredentials)
		if err == nil {
			err = targets.Brokers.UseSASL(string(content))
		}
		if err != nil {
			return nil, fmt.Errorf("--sink-credentials: %w", err)
		}
	}
	return targets, nil
}

func (a *App) wireSinks(p *parts) error {
	targets, err := a.config.targets()
	if err != nil {
		return err
	}
	p.sinks = sink.New(sink.Config{
		Client: a.client, Catalog: a.catalog, Refresher: p.refresher, Rights: p.rights, Targets: targets,
		Interval: min(a.config.PollInterval, time.Second), LeasePatience: p.refresher.LeasePatience, Now: a.config.Now, Log: a.config.Log,
	})
	p.statements.Extensions, p.loops = append(p.statements.Extensions, p.sinks), append(p.loops, p.sinks.Keep)
	return nil
}
