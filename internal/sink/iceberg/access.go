package iceberg

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"decant/catalog"
	"decant/internal/sink/allow"
)

// Access is where the operator lets Iceberg sinks write, and with what secrets. The zero value allows nothing.
type Access struct {
	Folders allow.Folders
	S3      S3
	// CatalogSecret is empty, "Bearer " and a token, or an OAuth client's id:secret.
	CatalogSecret string
	// CatalogService, if set, is the AWS service to sign the requests to catalogs for, with the keys of S3.
	CatalogService string

	catalogs []*url.URL
	prefixes []string // in S3, each as bucket/folder/

	connections struct {
		once      sync.Once
		transport *http.Transport
	}
}

func (a *Access) transport() *http.Transport {
	a.connections.once.Do(func() {
		a.connections.transport = http.DefaultTransport.(*http.Transport).Clone()
		a.connections.transport.ResponseHeaderTimeout = time.Minute
	})
	return a.connections.transport
}

// ParseURL reads the address of a catalog or a store. It never puts the text, which may hold a secret, into an error.
func ParseURL(text string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" ||
		address.User != nil || address.RawQuery != "" || address.Fragment != "" {
		return nil, errors.New("write an http or https URL with no user and no query, such as https://catalog:8181")
	}
	address.Host = strings.ToLower(address.Host)
	return address, nil
}

// AllowCatalog allows a REST catalog by its URL.
func (a *Access) AllowCatalog(text string) error {
	address, err := ParseURL(text)
	if err == nil {
		a.catalogs = append(a.catalogs, address)
	}
	return err
}

// AllowS3 allows a bucket, or a folder in one.
func (a *Access) AllowS3(location string) error {
	path, ok := s3Path(location)
	if !ok {
		return fmt.Errorf("%q is not a place in S3; write s3://bucket or s3://bucket/folder", location)
	}
	a.prefixes = append(a.prefixes, path+"/")
	return nil
}

// s3Path gives bucket/folder for a location in S3.
func s3Path(location string) (path string, ok bool) {
	scheme, path, _ := strings.Cut(location, "://")
	path = strings.TrimSuffix(path, "/")
	return path, (scheme == "s3" || scheme == "s3a") && fs.ValidPath(path) && path != "."
}

var tableName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)+$`)

// Check says why a sink may not run, or gives nil. A catalog says where its tables' files are only later.
func (a *Access) Check(sink catalog.Sink) error {
	if sink.Path != "" {
		if err := a.Folders.Check(sink.Path); err != nil {
			return err
		}
		// Some readers take the paths in a table's metadata for URLs, and others do not.
		if (&url.URL{Path: sink.Path}).String() != sink.Path {
			return fmt.Errorf("PATH %q has a character that a URL must escape, which not all readers of Iceberg would find", sink.Path)
		}
		return nil
	}
	if !tableName.MatchString(sink.Table) {
		return fmt.Errorf("TABLE %q must be namespace.name, in letters, digits, _ and -", sink.Table)
	}
	address, err := ParseURL(sink.Catalog)
	if err != nil {
		return fmt.Errorf("CATALOG: %w", err)
	}
	if !slices.ContainsFunc(a.catalogs, func(allowed *url.URL) bool { return allowed.String() == address.String() }) {
		return fmt.Errorf("catalog %s is %w; the operator can allow it with --sink-catalog", address, allow.ErrDenied)
	}
	return nil
}

// secretFor gives the secret to the first catalog's server alone. Another could use it against that one.
func (a *Access) secretFor(catalogURL string) string {
	address, err := ParseURL(catalogURL)
	if err != nil || len(a.catalogs) == 0 || address.Scheme != a.catalogs[0].Scheme || address.Host != a.catalogs[0].Host {
		return ""
	}
	return a.CatalogSecret
}

// checkOrigin refuses a request to a server that has no allowed catalog.
func (a *Access) checkOrigin(address *url.URL) error {
	same := func(allowed *url.URL) bool {
		return allowed.Scheme == address.Scheme && strings.EqualFold(allowed.Host, address.Host)
	}
	if !slices.ContainsFunc(a.catalogs, same) {
		return fmt.Errorf("the catalog names the server %s://%s, which is %w; the operator can allow it with --sink-catalog", address.Scheme, address.Host, allow.ErrDenied)
	}
	return nil
}

// openStore reaches a table's files, if their location is allowed.
func (a *Access) openStore(location string) (store, error) {
	if path, ok := s3Path(location); ok {
		if !slices.ContainsFunc(a.prefixes, func(prefix string) bool { return strings.HasPrefix(path+"/", prefix) }) {
			return nil, fmt.Errorf("%s is %w; the operator can allow it, or a place above it, with --sink-s3", location, allow.ErrDenied)
		}
		return a.S3.open(path, a.transport()), nil
	}
	path := strings.TrimPrefix(strings.TrimPrefix(location, "file:"), "//")
	if !filepath.IsAbs(path) {
		return nil, fmt.Errorf("%s is neither on the local disk nor in S3", location)
	}
	root, err := a.Folders.Open(filepath.Clean(path))
	return diskStore{root}, err
}
