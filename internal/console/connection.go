package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"decant/internal/app/certs"
	"decant/internal/app/credentials"
	"decant/internal/pinot"
)

// Connection is the flags that say how to reach Decant.
type Connection struct {
	URL         string `placeholder:"URL" help:"Either of Decant's two ports; changes need that of --admin-listen. By default, both of those that decant serve listens on by default."`
	Credentials string `placeholder:"FILE" help:"A file with your credentials for Pinot: user:password, or an Authorization value. DECANT_AUTH may hold them instead."`
	CA          string `name:"ca" placeholder:"FILE" help:"The authorities to trust for an https URL. By default, the system's."`
	Cert        string `placeholder:"FILE" help:"A PEM certificate chain to show Decant, if it asks for one."`
	Key         string `placeholder:"FILE" help:"The key of --cert."`

	Auth string `kong:"-"` // used if Credentials names no file
}

// Queries go to the first by default, since a controller refuses some that a broker
// takes. Changes go to the second.
const defaultURL, defaultAdminURL = "http://127.0.0.1:8199", "http://127.0.0.1:9199"

func (c Connection) connect(database string) (*Client, error) {
	address := cmp.Or(c.URL, defaultURL)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User != nil {
		return nil, errors.New("--url must be a URL such as " + defaultURL + ", with any credentials in --credentials")
	}
	header := http.Header{}
	authorization, err := credentials.Authorization(c.Credentials, c.Auth)
	if err != nil {
		return nil, fmt.Errorf("--credentials: %w", err)
	}
	if authorization != "" {
		header.Set("Authorization", authorization)
	}
	if database != "" {
		header.Set(pinot.DatabaseHeader, database)
	}
	client := NewClient(address, header)
	if c.URL == "" {
		client.adminURL = defaultAdminURL
	}
	client.http, err = c.httpClient(u.Scheme)
	return client, err
}

func (c Connection) httpClient(scheme string) (*http.Client, error) {
	files := certs.Files{Cert: c.Cert, Key: c.Key, CA: c.CA}
	if files == (certs.Files{}) {
		return http.DefaultClient, nil
	}
	if scheme != "https" {
		return nil, errors.New("--ca and --cert need an https:// URL in --url")
	}
	config, err := files.Client()
	if err != nil {
		return nil, fmt.Errorf("--cert, --key, --ca: %w", err)
	}
	return &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config}}, nil
}
