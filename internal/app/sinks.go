package app

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"time"

	"decant/internal/app/credentials"
	"decant/internal/sink"
	"decant/internal/sink/iceberg"
)

// SinkFlags say where sinks may write.
type SinkFlags struct {
	SinkBroker      []string `placeholder:"HOST:PORT" help:"A Kafka broker that sinks may write to; repeat for every broker of the cluster. By default none."`
	SinkFolder      []string `placeholder:"DIR" sep:"none" help:"A folder below which sinks may write Parquet files and Iceberg tables; repeat for several. By default none."`
	SinkTLS         bool     `name:"sink-tls" help:"Reach Kafka through TLS, trusting the system's certificates."`
	SinkCredentials string   `placeholder:"FILE" help:"A file with mechanism:user:password, for Kafka's SASL."`

	SinkCatalog            []string `placeholder:"URL" sep:"none" help:"An Iceberg REST catalog that sinks may write to; repeat for several. By default none."`
	SinkCatalogCredentials string   `placeholder:"FILE" help:"A file with an OAuth client's id:secret, or Bearer and a token, for the first of those catalogs. DECANT_CATALOG_AUTH may hold the same text."`
	SinkCatalogSigning     string   `placeholder:"SERVICE" help:"Sign the requests to catalogs with the keys for S3, for an AWS service such as glue."`
	SinkS3                 []string `name:"sink-s3" env:"DECANT_SINK_S3" placeholder:"s3://BUCKET/FOLDER" sep:"none" help:"A place in S3 below which a catalog's tables may have their files; repeat for several. By default none."`
	SinkS3Endpoint         string   `name:"sink-s3-endpoint" env:"DECANT_SINK_S3_ENDPOINT" placeholder:"URL" help:"An S3-compatible store to use in place of Amazon's."`
	SinkS3Region           string   `name:"sink-s3-region" env:"DECANT_SINK_S3_REGION" default:"us-east-1" help:"The region of S3."`
	SinkS3Credentials      string   `name:"sink-s3-credentials" env:"DECANT_SINK_S3_CREDENTIALS" placeholder:"FILE" help:"A file with key-id:secret-key, and after another colon any session token. Without it, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN are used."`

	// CatalogAuth and S3Auth are the texts that stand in for those files.
	CatalogAuth string `kong:"-"`
	S3Auth      string `kong:"-"`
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
	targets.Lakes.Folders = targets.Folders
	return targets, errors.Join(f.allowCatalogs(&targets.Lakes), f.allowS3(&targets.Lakes))
}

func (f SinkFlags) allowCatalogs(lakes *iceberg.Access) (err error) {
	for _, address := range f.SinkCatalog {
		if err := lakes.AllowCatalog(address); err != nil {
			return fmt.Errorf("--sink-catalog: %w", err)
		}
	}
	lakes.CatalogService = f.SinkCatalogSigning
	lakes.CatalogSecret, err = credentials.OAuth(f.SinkCatalogCredentials, f.CatalogAuth)
	if err != nil {
		return fmt.Errorf("--sink-catalog-credentials or DECANT_CATALOG_AUTH: %w", err)
	}
	return nil
}

func (f SinkFlags) allowS3(lakes *iceberg.Access) error {
	for _, location := range f.SinkS3 {
		if err := lakes.AllowS3(location); err != nil {
			return fmt.Errorf("--sink-s3: %w", err)
		}
	}
	lakes.S3.Region = f.SinkS3Region
	if f.SinkS3Endpoint != "" {
		endpoint, err := iceberg.ParseURL(f.SinkS3Endpoint)
		if err != nil {
			return fmt.Errorf("--sink-s3-endpoint: %w", err)
		}
		lakes.S3.Endpoint = endpoint.String()
	}
	// The environment's keys may be meant for something else, so they are used only where a flag needs some.
	if len(f.SinkS3) == 0 && f.SinkCatalogSigning == "" {
		return nil
	}
	lakes.S3.Keys = func() (iceberg.Keys, error) {
		keys, err := credentials.ReadKeys(f.SinkS3Credentials, f.S3Auth)
		if err != nil {
			err = fmt.Errorf("--sink-s3-credentials or AWS_ACCESS_KEY_ID: %w", err)
		}
		return iceberg.Keys(keys), err
	}
	_, err := lakes.S3.Keys()
	return err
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
