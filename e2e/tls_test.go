package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/app/certs"
	"decant/internal/console"
	"decant/internal/verify/answers"
)

// certify writes a certificate for the loopback address that is its own authority.
func certify(t *testing.T, dir string) certs.Files {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	files := certs.Files{Cert: filepath.Join(dir, "cert.pem"), Key: filepath.Join(dir, "key.pem")}
	must(t, os.WriteFile(files.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	must(t, os.WriteFile(files.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return files
}

func trusting(own, other certs.Files) certs.Files {
	own.CA = other.Cert
	return own
}

// behindTLS puts a server that wants a client's certificate in front of one of Pinot's.
func behindTLS(t *testing.T, server string, files certs.Files) string {
	t.Helper()
	target, err := url.Parse(server)
	must(t, err)
	config, err := files.Server()
	must(t, err)
	front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(target))
	front.Listener = tls.NewListener(front.Listener, config)
	front.Start()
	t.Cleanup(front.Close)
	return "https://" + front.Listener.Addr().String()
}

func TestTLS(t *testing.T) {
	t.Parallel()
	c, decantDir := realPinot(t), t.TempDir()
	shop, ofPinot, ofDecant, ofUser := c.newShop(t, "", 1), certify(t, t.TempDir()), certify(t, decantDir), certify(t, t.TempDir())
	toPinot := certify(t, t.TempDir())
	d := c.startDecant(t, func(config *app.Config) {
		config.Controller, config.Broker = behindTLS(t, c.controller, trusting(ofPinot, toPinot)), []string{behindTLS(t, c.broker, trusting(ofPinot, toPinot))}
		config.PinotCA, config.PinotCert, config.PinotKey = ofPinot.Cert, toPinot.Cert, toPinot.Key
		config.TLSCert, config.TLSKey, config.TLSClientCA = ofDecant.Cert, ofDecant.Key, ofUser.Cert
	})
	run := func(url string, files certs.Files, statement string) error {
		return console.Run(t.Context(), console.Config{
			Connection: console.Connection{URL: url, CA: files.CA, Cert: files.Cert, Key: files.Key}, Statement: statement, Out: t.Output(), Status: t.Output(),
		})
	}
	user, view := trusting(ofUser, ofDecant), unique("v")
	must(t, run(d.AdminURL, user, fmt.Sprintf("CREATE MATERIALIZED VIEW %[2]s "+strings.Replace(shopDaily, "%s", "%[1]s", 1)+"; REFRESH MATERIALIZED VIEW %[2]s", shop.name, view)))
	defer func() { must(t, run(d.AdminURL, user, "DROP MATERIALIZED VIEW "+view)) }()

	config, err := user.Client()
	must(t, err)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	ask := func(text, result string) error {
		query := answers.Query{SQL: fmt.Sprintf(text, shop.name)}
		got, err := answers.Ask(t.Context(), client, d.QueryURL+"/query/sql", query)
		if err != nil {
			return err
		}
		if !strings.Contains(got.Result(), result) {
			return fmt.Errorf("got %s, want %s", got.Result(), result)
		}
		return answers.Diff(got, c.ask(t, query), answers.Tolerance{})
	}
	must(t, ask(shopTotals, rewritten))
	must(t, ask("SELECT MAX(buyer + 1) FROM %s", "_missing"))

	for name, err := range map[string]error{
		"in plain text":         run(strings.Replace(d.QueryURL, "https", "http", 1), certs.Files{}, "SELECT 1"),
		"with no certificate":   run(d.QueryURL, certs.Files{CA: ofDecant.Cert}, "SELECT 1"),
		"with a stranger's":     run(d.AdminURL, trusting(ofPinot, ofDecant), "SELECT 1"),
		"trusting another side": run(d.QueryURL, trusting(ofUser, ofPinot), "SELECT 1"),
	} {
		if err == nil {
			t.Errorf("a client got through %s", name)
		}
	}

	t.Run("a renewed certificate", func(t *testing.T) {
		certify(t, decantDir)
		wantPhrases(t, fmt.Sprint(ask(shopTotals, rewritten)), "certificate") // this client trusts the old one
		must(t, run(d.QueryURL, user, "SHOW MATERIALIZED VIEWS"))
	})
	t.Run("a Pinot that is not trusted", func(t *testing.T) {
		config := d.config
		config.DataDir, config.PinotCA, config.TLSCert, config.TLSKey, config.TLSClientCA = t.TempDir(), ofUser.Cert, "", "", ""
		wary, err := app.Start(config)
		must(t, err)
		defer wary.Close()
		wantPhrases(t, fmt.Sprint(c.askAt(t, wary.QueryURL+"/query/sql", answers.Query{SQL: "SELECT 1"}).Err()), "502", "certificate")
	})
}
