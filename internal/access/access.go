// Package access asks Pinot whether a caller may read a table. Views are built and
// read with Decant's own credentials, so Pinot's checks never see those reads; this
// check on the base table stands in for them.
package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"decant/internal/pinot"
	"decant/internal/reason"
)

const (
	// Remembered is the longest that a revoked right keeps working.
	Remembered = 15 * time.Second
	renewAfter = 5 * time.Second
	retryAfter = time.Second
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
	client          *pinot.Client
	now             func() time.Time
	grants          *lru.Cache[callerKey, *grant]
	failures        *lru.Cache[callerKey, failure]
	filteredCallers *lru.Cache[callerKey, filteredCaller]

	asking     singleflight.Group
	background sync.WaitGroup
	open       context.Context // ends at Close
	close      context.CancelFunc
}

type grant struct {
	at       time.Time
	renewing atomic.Bool
}

// failure is the outcome of a check that did not pass.
type failure struct {
	err   error
	until time.Time
}

// NewChecker makes a Checker.
func NewChecker(client *pinot.Client, now func() time.Time) *Checker {
	c := &Checker{client: client, now: now, grants: newCache[*grant](), failures: newCache[failure](), filteredCallers: newCache[filteredCaller]()}
	c.open, c.close = context.WithCancel(context.Background())
	return c
}

func newCache[V any]() *lru.Cache[callerKey, V] {
	cache, _ := lru.New[callerKey, V](10_000) // fails only on a bad size
	return cache
}

// Close ends the checks under way.
func (c *Checker) Close() {
	c.close()
	c.background.Wait()
}

// ErrUnproven says that the caller may read the table, but that a row filter cannot
// be ruled out, because the broker shows one only when a query reaches a server.
var ErrUnproven = reason.AccessDenied.Errorf("the table has no segment, so a row filter cannot be ruled out")

// ErrRowFilter says that the caller sees only some of the table's rows.
var ErrRowFilter = reason.AccessDenied.Errorf("the caller reads the table through a row filter")

// LetIn reports whether the outcome of a check shows that Pinot lets the caller query the
// table, and shows no row filter. That is enough for what holds no row, such as a plan.
func LetIn(verdict error) bool {
	var exception *pinot.QueryError
	return verdict == nil || errors.Is(verdict, ErrUnproven) || errors.As(verdict, &exception) && !pinot.Denied(verdict)
}

// NoRows reports whether a check failed only because the table is empty or missing.
func NoRows(verdict error) bool {
	return errors.Is(verdict, ErrUnproven) || pinot.HasCode(verdict, pinot.CodeNoTable) || pinot.HasCode(verdict, pinot.CodeNoRoute)
}

// Check gives nil if the caller may read every row and column of a table. Pinot matches
// rights by the name as it is spelt.
func (c *Checker) Check(ctx context.Context, caller pinot.Identity, table pinot.TableName) error {
	return c.check(ctx, keyOf(caller, table), caller, table)
}

// Screen is Check for the path of every query. It also remembers a failed check, briefly,
// so that no caller costs Pinot a request, or a token of its query quota, for each query.
func (c *Checker) Screen(ctx context.Context, caller pinot.Identity, table pinot.TableName) error {
	key := keyOf(caller, table)
	if last, ok := c.failures.Get(key); ok && c.now().Before(last.until) {
		return last.err
	}
	err := c.check(ctx, key, caller, table)
	switch {
	case errors.Is(err, ErrRowFilter) || pinot.Denied(err):
		c.failures.Add(key, failure{err, c.now().Add(renewAfter)})
	case err != nil && !errors.Is(err, context.Canceled):
		c.failures.Add(key, failure{err, c.now().Add(retryAfter)})
	}
	return err
}

func (c *Checker) check(ctx context.Context, key callerKey, caller pinot.Identity, table pinot.TableName) error {
	known, ok := c.grants.Get(key)
	if !ok || c.now().Sub(known.at) >= Remembered {
		return c.askOnce(ctx, key, caller, table)
	}
	if c.now().Sub(known.at) >= renewAfter && known.renewing.CompareAndSwap(false, true) {
		c.background.Go(func() {
			_ = c.askOnce(c.open, key, caller, table) // the next request finds the outcome
		})
	}
	return nil
}

// callerKey stands for a caller and a table. It is a hash, so that no secret is kept.
type callerKey [sha256.Size]byte

func keyOf(caller pinot.Identity, table pinot.TableName) callerKey {
	text := []string{string(table)}
	for _, name := range slices.Sorted(maps.Keys(caller)) {
		text = append(text, name+":"+strings.Join(caller[name], "\r"))
	}
	return sha256.Sum256([]byte(strings.Join(text, "\n")))
}

// askOnce joins an equal check that is under way, as a dashboard's queries come together.
func (c *Checker) askOnce(ctx context.Context, key callerKey, caller pinot.Identity, table pinot.TableName) error {
	shared := c.asking.DoChan(string(key[:]), func() (any, error) { return nil, c.ask(key, caller, table) })
	select {
	case outcome := <-shared:
		return outcome.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Checker) ask(key callerKey, caller pinot.Identity, table pinot.TableName) error {
	ctx, cancel := context.WithTimeout(c.open, Remembered) // a later answer would be too old
	defer cancel()
	began := c.now()
	admission, err := c.client.As(caller).Admit(ctx, table)
	switch {
	case pinot.Denied(err):
		err = fmt.Errorf("%w: %w", reason.AccessDenied.Errorf("the caller may not read table %s", table), err)
	case err != nil:
		return err
	case admission.RowFilters:
		err = ErrRowFilter
	case !admission.ReachedServers:
		err = ErrUnproven
	default:
		c.grants.Add(key, &grant{at: began})
		c.failures.Remove(key)
		return nil
	}
	c.grants.Remove(key)
	return err
}
