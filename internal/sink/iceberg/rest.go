package iceberg

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"
	icatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/aws"

	"decant/catalog"
)

// restHome is a table in a REST catalog.
type restHome struct {
	access *Access
	sink   catalog.Sink
	client *rest.Catalog // nil until the catalog has answered
}

// catalogTimeout bounds each exchange with a catalog.
const catalogTimeout = time.Minute

func (h *restHome) identifier() table.Identifier { return strings.Split(h.sink.Table, ".") }

func (h *restHome) close() {
	if h.client != nil {
		_ = h.client.Close()
		h.client = nil
	}
	h.access.transport().CloseIdleConnections()
}

func (h *restHome) connect(ctx context.Context) (err error) {
	access := h.access
	options := []rest.Option{
		rest.WithCustomTransport(catalogTransport{access}), rest.WithWarehouseLocation(h.sink.Warehouse),
		// Expiry and the sweep must see every snapshot.
		rest.WithAdditionalProps(ice.Properties{"snapshot-loading-mode": string(rest.SnapshotModeAll)}),
		// A catalog can ask for signed requests. Without this, the library would then search for credentials by itself.
		rest.WithAwsConfig(aws.Config{Region: access.S3.Region, Credentials: access.S3}),
	}
	secret := access.secretFor(h.sink.Catalog)
	token, isToken := strings.CutPrefix(secret, "Bearer ")
	if isToken {
		options = append(options, rest.WithOAuthToken(token))
	} else {
		options = append(options, rest.WithCredential(secret))
	}
	if access.CatalogService != "" {
		options = append(options, rest.WithSigV4RegionSvc(access.S3.Region, access.CatalogService))
	}
	h.client, err = rest.NewCatalog(ctx, "decant", h.sink.Catalog, options...)
	return err
}

// ask runs one exchange, and names the catalog in its error.
func (h *restHome) ask(ctx context.Context, exchange func(context.Context) (*table.Table, error)) (loaded, error) {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	if h.client == nil {
		if err := h.connect(ctx); err != nil {
			return loaded{}, fmt.Errorf("catalog %s: %w", h.sink.Catalog, err)
		}
	}
	found, err := exchange(ctx)
	if errors.Is(err, rest.ErrUnauthorized) || errors.Is(err, rest.ErrAuthorizationExpired) {
		h.close() // The next exchange signs in again.
	}
	if err != nil {
		return loaded{}, fmt.Errorf("catalog %s: %w", h.sink.Catalog, err)
	}
	return loaded{metadata: found.Metadata(), location: found.MetadataLocation()}, nil
}

func (h *restHome) load(ctx context.Context) (loaded, error) {
	return h.ask(ctx, func(ctx context.Context) (*table.Table, error) { return h.client.LoadTable(ctx, h.identifier()) })
}

// create makes the namespace too, if it is missing. The catalog chooses where the files go.
func (h *restHome) create(ctx context.Context, schema *ice.Schema, spec *ice.PartitionSpec, properties ice.Properties) (loaded, error) {
	return h.ask(ctx, func(ctx context.Context) (*table.Table, error) {
		// A caller may lack the right to make a namespace that exists, so only the table's error counts.
		namespaceErr := h.client.CreateNamespace(ctx, icatalog.NamespaceFromIdent(h.identifier()), ice.Properties{})
		made, err := h.client.CreateTable(ctx, h.identifier(), schema, icatalog.WithPartitionSpec(spec), icatalog.WithProperties(properties))
		if errors.Is(err, icatalog.ErrNoSuchNamespace) {
			err = errors.Join(err, namespaceErr)
		}
		return made, err
	})
}

func (h *restHome) commit(ctx context.Context, requirements []table.Requirement, updates []table.Update) (loaded, error) {
	next, err := h.ask(ctx, func(ctx context.Context) (*table.Table, error) {
		metadata, location, err := h.client.CommitTable(ctx, h.identifier(), requirements, updates)
		if err != nil {
			return nil, err
		}
		return table.New(h.identifier(), metadata, location, nil, nil), nil
	})
	refusals := []error{rest.ErrBadRequest, rest.ErrUnauthorized, rest.ErrForbidden}
	if slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
		err = notCommitted(err)
	}
	return next, err
}

// catalogTransport makes every request to a catalog, since one can send its client anywhere.
type catalogTransport struct{ access *Access }

func (t catalogTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.access.checkOrigin(request.URL); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	// The library asks for keys to the table's files. A sink has its own, and may lack the right to ask.
	request = request.Clone(request.Context())
	request.Header.Del("X-Iceberg-Access-Delegation")
	return t.access.transport().RoundTrip(request)
}
