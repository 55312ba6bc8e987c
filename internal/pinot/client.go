// Package pinot is a client for a Pinot cluster's controller and brokers, with
// the types that they speak in. It hides the differences between releases, and
// turns Pinot's quiet failures, such as a partial result, into errors.
package pinot

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// Config says where a cluster is.
type Config struct {
	Controller    *url.URL
	Brokers       []*url.URL  // discovered from the controller when empty
	Authorization string      // Decant's own, as the header's value
	TLS           *tls.Config // for https URLs; may be nil
}

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	controller  *url.URL
	own         Identity // sent with each request
	decants     Identity
	transport   *http.Transport
	brokers     *brokers
	probedZones *sync.Map
	alone       *semaphore.Weighted
	quotas      *quotas
	upserts     *upsertTables
}

// Identity is the request headers that say who is asking.
type Identity http.Header

// NewClient makes a client. It contacts nothing yet.
func NewClient(config Config) *Client {
	c := &Client{
		controller:  config.Controller,
		own:         Identity{},
		probedZones: &sync.Map{},
		alone:       semaphore.NewWeighted(1),
		quotas:      &quotas{},
		upserts:     &upsertTables{},
		brokers:     &brokers{fixed: config.Brokers},
		transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
			TLSClientConfig:     config.TLS,
			TLSHandshakeTimeout: 10 * time.Second,
			MaxIdleConnsPerHost: 256,
			IdleConnTimeout:     20 * time.Second, // Pinot drops idle connections after 30 s
			DisableCompression:  true,             // forwarded bodies stay as they are
		},
	}
	if config.Authorization != "" {
		c.own["Authorization"] = []string{config.Authorization}
	}
	c.decants = c.own
	return c
}

// As is the same cluster, asked with a caller's credentials in place of Decant's.
func (c *Client) As(caller Identity) *Client {
	as := *c
	as.own = caller
	return &as
}

// asDecant undoes As.
func (c *Client) asDecant() *Client { return c.As(c.decants) }

// Close drops idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// ToController sends a request, whose URL needs only a path and a query, to the controller.
func (c *Client) ToController(request *http.Request) (*http.Response, error) {
	return c.transport.RoundTrip(addressed(request, c.controller))
}

func addressed(request *http.Request, server *url.URL) *http.Request {
	out := request.Clone(request.Context())
	out.Host = ""
	out.URL.Scheme = server.Scheme
	out.URL.Host = server.Host
	out.URL.RawPath = strings.TrimSuffix(server.EscapedPath(), "/") + out.URL.EscapedPath()
	out.URL.Path = strings.TrimSuffix(server.Path, "/") + out.URL.Path
	return out
}

// StatusError is an HTTP reply other than success.
type StatusError struct {
	Status  int
	Message string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("Pinot answered HTTP %d: %s", e.Status, e.Message)
}

// HasStatus reports whether err is a reply with that HTTP status.
func HasStatus(err error, status int) bool {
	var reply *StatusError
	return errors.As(err, &reply) && reply.Status == status
}

// route is a controller route. Its path is already escaped.
type route struct {
	path     string
	query    url.Values
	database string
}

func (c *Client) get(ctx context.Context, to route, reply any) error {
	return c.call(ctx, http.MethodGet, to, "", nil, reply)
}

func (c *Client) post(ctx context.Context, to route, document any) error {
	body, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, to, "application/json", bytes.NewReader(body), nil)
}

// remove deletes something that may be gone already.
func (c *Client) remove(ctx context.Context, to route) error {
	err := c.call(ctx, http.MethodDelete, to, "", nil, nil)
	if !HasStatus(err, http.StatusNotFound) {
		return err
	}
	return nil
}

func (c *Client) call(ctx context.Context, method string, to route, contentType string, body io.Reader, reply any) error {
	request, err := c.newRequest(ctx, method, to, contentType, body)
	if err != nil {
		return err
	}
	response, err := c.ToController(request)
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		err = readReply(response, reply)
	}
	if err != nil {
		return fmt.Errorf("%s %s on the controller: %w", method, to.path, err)
	}
	return nil
}

func (c *Client) newRequest(ctx context.Context, method string, to route, contentType string, body io.Reader) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, to.path, body)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = to.query.Encode()
	for name, values := range c.own {
		request.Header[name] = values
	}
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	if to.database != "" {
		request.Header.Set(DatabaseHeader, to.database)
	}
	return request, nil
}

// readReply decodes a successful reply into reply, which an empty body leaves alone.
func readReply(response *http.Response, reply any) error {
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode/100 != 2:
		problem := struct{ Error string }{string(body)}
		_ = json.Unmarshal(body, &problem) // other bodies are their own message
		return &StatusError{Status: response.StatusCode, Message: brief(problem.Error)}
	case reply == nil || len(body) == 0:
		return nil
	}
	return json.Unmarshal(body, reply)
}

// brief cuts the stack trace off one of Pinot's messages.
func brief(message string) string {
	var kept []string
	for line := range strings.Lines(message) {
		if !strings.HasPrefix(line, "\t") && len(kept) < 4 {
			kept = append(kept, strings.TrimSpace(line))
		}
	}
	const most = 600
	message = strings.Join(kept, " ")
	return strings.ToValidUTF8(message[:min(len(message), most)], "")
}

// unlessNotFound drops the error of a route that has nothing to give, or that the release lacks.
func unlessNotFound(err error) error {
	if HasStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}
