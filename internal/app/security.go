package app

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"decant/broker"
	"decant/internal/app/certs"
	"decant/internal/app/credentials"
)

// SecurityFlags say who may reach Decant, and how it proves itself.
type SecurityFlags struct {
	TLSCert       string        `name:"tls-cert" placeholder:"FILE" help:"A PEM certificate chain, which makes every port speak TLS."`
	TLSKey        string        `name:"tls-key" placeholder:"FILE" help:"The key of --tls-cert."`
	TLSClientCA   string        `name:"tls-client-ca" placeholder:"FILE" help:"Admit only clients with a certificate from these authorities."`
	PinotCA       string        `name:"pinot-ca" placeholder:"FILE" help:"The authorities to trust for Pinot's certificates. By default, the system's."`
	PinotCert     string        `placeholder:"FILE" help:"A PEM certificate chain to show Pinot, if it asks for one."`
	PinotKey      string        `placeholder:"FILE" help:"The key of --pinot-cert."`
	ZKCredentials string        `name:"zk-credentials" placeholder:"FILE" help:"A file with user:password for ZooKeeper's digest scheme. Only that user can then read or change the catalog. DECANT_ZK_AUTH may hold them instead."`
	ZKTLS         bool          `name:"zk-tls" help:"Reach ZooKeeper through TLS."`
	ZKCA          string        `name:"zk-ca" placeholder:"FILE" help:"The authorities to trust for ZooKeeper's certificates. By default, the system's."`
	ZKCert        string        `name:"zk-cert" placeholder:"FILE" help:"A PEM certificate chain to show ZooKeeper, which by default asks for one."`
	ZKKey         string        `name:"zk-key" placeholder:"FILE" help:"The key of --zk-cert."`
	DDLOnBroker   bool          `name:"ddl-on-broker" help:"Accept statements that change something on --listen too. By default only --admin-listen does."`
	TrustedOrigin []string      `placeholder:"URL" help:"Another site whose pages may read replies and send changes, such as https://tools.example.com; repeat for several."`
	ClientTimeout time.Duration `default:"30s" help:"How long a client may take to send or to accept each 64 KiB."`

	// ZKAuth is used if ZKCredentials names no file.
	ZKAuth string `kong:"-"`
}

// security is what the SecurityFlags stand for.
type security struct {
	serverTLS, pinotTLS *tls.Config
	zkTLS               *tls.Config // nil for plain text
	zkLogin             string      // user:password, or empty
	origins             *broker.Origins
}

func (c Config) parseSecurity() (s security, err error) {
	s.serverTLS, err = certs.Files{Cert: c.TLSCert, Key: c.TLSKey, CA: c.TLSClientCA}.Server()
	if err != nil {
		return s, fmt.Errorf("--tls-cert, --tls-key, --tls-client-ca: %w", err)
	}
	s.pinotTLS, err = certs.Files{Cert: c.PinotCert, Key: c.PinotKey, CA: c.PinotCA}.Client()
	if err != nil {
		return s, fmt.Errorf("--pinot-cert, --pinot-key, --pinot-ca: %w", err)
	}
	if c.PinotCA+c.PinotCert != "" && !strings.Contains(strings.ToLower(c.Controller+strings.Join(c.Broker, " ")), "https://") {
		return s, errors.New("--pinot-ca and --pinot-cert need an https:// URL in --controller or --broker")
	}
	s.zkLogin, err = credentials.Login(c.ZKCredentials, c.ZKAuth)
	if err != nil {
		return s, fmt.Errorf("--zk-credentials: %w", err)
	}
	if c.ZKCredentials != "" && c.ZK == "" {
		return s, errors.New("--zk-credentials needs --zk")
	}
	s.zkTLS, err = c.parseZooKeeperTLS()
	if err != nil {
		return s, err
	}
	s.origins, err = broker.NewOrigins(c.TrustedOrigin)
	if err != nil {
		return s, fmt.Errorf("--trusted-origin: %w", err)
	}
	if c.ClientTimeout <= 0 {
		return s, errors.New("--client-timeout must be positive")
	}
	return s, nil
}

// parseZooKeeperTLS gives nil without --zk-tls.
func (f SecurityFlags) parseZooKeeperTLS() (*tls.Config, error) {
	files := certs.Files{Cert: f.ZKCert, Key: f.ZKKey, CA: f.ZKCA}
	if !f.ZKTLS {
		if files != (certs.Files{}) {
			return nil, errors.New("--zk-ca, --zk-cert and --zk-key need --zk-tls")
		}
		return nil, nil
	}
	config, err := files.Client()
	if err != nil {
		return nil, fmt.Errorf("--zk-cert, --zk-key, --zk-ca: %w", err)
	}
	return config, nil
}
