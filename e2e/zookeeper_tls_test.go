package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/app/certs"
	"decant/internal/local/localpinot"
)

// certifyForJava is certify with what ZooKeeper needs: a name, a kind of key that it
// reads, and the key and the certificate in one file.
func certifyForJava(t *testing.T) certs.Files {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: unique("party")}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	both := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	both = append(both, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...)
	file := filepath.Join(t.TempDir(), "both.pem")
	must(t, os.WriteFile(file, both, 0o600))
	return certs.Files{Cert: file, Key: file}
}

// startSecureZooKeeper gives the address of a ZooKeeper that demands TLS and one client's certificate.
func startSecureZooKeeper(t *testing.T, own, client certs.Files) string {
	t.Helper()
	address := unusedAddress(t)
	host, port, err := net.SplitHostPort(address)
	must(t, err)
	options := localpinot.FromEnv()
	options.JavaFlags = []string{"-XX:TieredStopAtLevel=1"}
	options.ZooKeeperSettings = map[string]string{
		"secureClientPortAddress": host,
		"secureClientPort":        port,
		"serverCnxnFactory":       "org.apache.zookeeper.server.NettyServerCnxnFactory",
		"ssl.keyStore.location":   own.Cert,
		"ssl.trustStore.location": client.Cert,
	}
	server, err := localpinot.StartZooKeeper(t.Context(), options)
	must(t, err)
	t.Cleanup(server.Stop)
	return address
}

// logToFile makes a Decant log where read finds it.
func logToFile(t *testing.T) (edit func(*app.Config), read func() string) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	edit = func(config *app.Config) { config.Log = slog.New(slog.NewTextHandler(file, nil)) }
	return edit, func() string {
		text, err := os.ReadFile(file.Name())
		must(t, err)
		return string(text)
	}
}

func TestZooKeeperOverTLS(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	ofServer, ofDecant, ofStranger := certifyForJava(t), certifyForJava(t), certifyForJava(t)
	address := startSecureZooKeeper(t, ofServer, ofDecant)
	with := func(files certs.Files) func(*app.Config) {
		return func(config *app.Config) {
			config.ZK, config.ZKTLS = address, files != certs.Files{}
			config.ZKCA, config.ZKCert, config.ZKKey = files.CA, files.Cert, files.Key
		}
	}

	t.Run("instances share a catalog", func(t *testing.T) {
		shop := c.newShop(t, "", 1)
		logged, log := logToFile(t)
		first := c.startDecant(t, with(trusting(ofDecant, ofServer)), logged)
		second := c.startDecant(t, with(trusting(ofDecant, ofServer)))
		view := first.build(t, shopDaily, shop.name)
		second.settle(t, "view="+view, shopTotals, shop.name)
		if sessions := strings.Count(log(), "connected to ZooKeeper"); sessions < 2 {
			t.Errorf("want a session for the catalog and one for watching:\n%s", log())
		}
	})

	for name, mistake := range map[string]struct {
		files certs.Files
		want  string
	}{
		"plain text":                   {certs.Files{}, "wants TLS"},
		"no certificate":               {certs.Files{CA: ofServer.Cert}, "certificate"},
		"a stranger's certificate":     {trusting(ofStranger, ofServer), "certificate"},
		"a server that is not trusted": {trusting(ofDecant, ofStranger), "unknown authority"},
	} {
		t.Run(name, func(t *testing.T) {
			logged, log := logToFile(t)
			config := app.Defaults(c.controller)
			config.DataDir, config.Listen, config.AdminListen = t.TempDir(), "127.0.0.1:0", "127.0.0.1:0"
			with(mistake.files)(&config)
			logged(&config)
			refused, err := app.Start(config)
			must(t, err)
			defer refused.Close()
			eventually(t, func() error {
				return unless(strings.Contains(log(), "cannot reach ZooKeeper"), "no warning in %s", log())
			})
			wantPhrases(t, log(), mistake.want)
			if strings.Contains(log(), "connected to ZooKeeper") {
				t.Errorf("it got through:\n%s", log())
			}
		})
	}
}
