// Package access asks Pinot whether a caller may read a table. Views are built and
// read with Decant's own credentials, so Pinot's checks never see those reads; this
// check on the base table stands in for them.
package access

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"decant/internal/pinot"
	"decant/internal/reason"
)

const (
	// Remembered is the longest that a revoked right keeps working.
	Remembered = 15 * time.Second
	renewAfter = 5 * time.Second
)

// notIdentity lists the headers that cannot say who is asking. Pinot's access
// control is pluggable, so every other header might.
var notIdentity = []string{
	"Accept", "Accept-Encoding", "Accept-Language", "Connection", "Content-Encoding", "Content-Length", "Content-Type",
	"Expect", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade", "Proxy-Connection",
	"X-Correlation-Id", "X-Request-Id", "Traceparent", "Tracestate", "X-Amzn-Trace-Id", "Uber-Trace-Id",
	"B3", "X-B3-Traceid", "X-B3-Spanid", "X-B3-Parentspanid", "X-B3-Sampled", "X-Cloud-Trace-Context", "Sentry-Trace",
	"X-Datadog-Trace-Id", "X-Datadog-Parent-Id", "X-Datadog-Sampling-Priority", "X-Datadog-Tags",
	"Pinot-Use-Http-Status-For-Errors", pinot.DatabaseHeader,
}

// Caller picks from a request's headers those that may identify its sender.
func Caller(header http.Header) pinot.Identity {
	caller := pinot.Identity{}
	for name, values := range header {
		if !slices.Contains(notIdentity, name) {
			caller[name] = values
		}
	}
	return caller
}

// Checker remembers for a short time who may read what.
type Checker struct {
	client   *pinot.Client
	now      func() time.Time
	grants   *lru.Cache[[sha256.Size]byte, *grant]
	renewals sync.WaitGroup
}

type grant struct {
	at       time.Time
	renewing atomic.Bool
}

// NewChecker makes a Checker.
func NewChecker(client *pinot.Client, now func() time.Time) *Checker {
	grants, _ := lru.New[[sha256.Size]byte, *grant](10_000) // fails only on a bad size
	return &Checker{client: client, now: now, grants: grants}
}

// Close waits for renewals under way.
func (c *Checker) Close() { c.renewals.Wait() }

// ErrUnproven says that the caller may read the table, but that a row filter cannot
// be ruled out, because the broker shows one only when a query reaches a server.
var ErrUnproven = reason.AccessDenied.Errorf("the table has no segment, so a row filter cannot be ruled out")

// ErrRowFilter says that the caller sees only some of the table's rows.
var ErrRowFilter = reason.AccessDenied.Errorf("the caller reads the table through a row filter")

// Check gives nil if the caller may read all of a table. Pinot matches rights by
// the name as it is spelt.
func (c *Checker) Check(ctx context.Context, caller pinot.Identity, table pinot.TableName) error {
	key := keyOf(caller, table)
	known, ok := c.grants.Get(key)
	if !ok || c.now().Sub(known.at) >= Remembered {
		return c.ask(ctx, key, caller, table)
	}
	if c.now().Sub(known.at) >= renewAfter && known.renewing.CompareAndSwap(false, true) {
		c.renewals.Go(func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewAfter)
			defer cancel()
			_ = c.ask(ctx, key, caller, table) // the next request finds the outcome
		})
	}
	return nil
}

// keyOf is a hash, so that no secret is kept.
func keyOf(caller pinot.Identity, table pinot.TableName) [sha256.Size]byte {
	text := []string{string(table)}
	for _, name := range slices.Sorted(maps.Keys(caller)) {
		text = append(text, name+":"+strings.Join(caller[name], "\r"))
	}
	return sha256.Sum256([]byte(strings.Join(text, "\n")))
}

func (c *Checker) ask(ctx context.Context, key [sha256.Size]byte, caller pinot.Identity, table pinot.TableName) error {
	began := c.now()
	result, err := c.client.As(caller).Query(ctx, pinot.EmptyQuery(table))
	switch {
	case pinot.Denied(err):
		err = fmt.Errorf("%w: %w", reason.AccessDenied.Errorf("the caller may not read table %s", table), err)
	case err != nil:
		return err
	case result.RowFilters:
		err = ErrRowFilter
	case result.ServersQueried == 0:
		err = ErrUnproven
	default:
		c.grants.Add(key, &grant{at: began})
		return nil
	}
	c.grants.Remove(key)
	return err
}
