package pinot

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"decant/internal/clock"
)

// ErrOverQuota says that a query of Decant's own was refused, or not sent, because of a
// query quota. It is no QueryError, since it says nothing about the query.
var ErrOverQuota = errors.New("the table's query quota has no room to spare")

// refusalPauses are the waits before each new try of a caller's query that a quota refused.
var refusalPauses = []time.Duration{200 * time.Millisecond, 400 * time.Millisecond, 800 * time.Millisecond, 1600 * time.Millisecond}

// allowance marks the context of a plan, and counts the tokens that were taken ahead for it.
type allowance struct{ tokens atomic.Int64 }

type allowanceKey struct{}

// ForPlan makes the queries under the context fail with ErrOverQuota when the quota has
// no token to spare. Otherwise a query waits for one, which no caller should have to.
func ForPlan(ctx context.Context) context.Context {
	return context.WithValue(ctx, allowanceKey{}, &allowance{})
}

// ReserveQuota is ForPlan, and takes the tokens for some queries of a table ahead, so
// that a plan does not spend half of what it needs in vain.
func (c *Client) ReserveQuota(ctx context.Context, table TableName, queries int) (context.Context, error) {
	if !c.quotas.of(table).takeForPlan(time.Now(), queries) {
		return nil, ErrOverQuota
	}
	reserved := &allowance{}
	reserved.tokens.Store(int64(queries))
	return context.WithValue(ctx, allowanceKey{}, reserved), nil
}

// AwaitQuota waits until a table's quota has a token for work in the background, and
// takes it. Query does that by itself; Ask does not.
func (c *Client) AwaitQuota(ctx context.Context, table TableName) error {
	for {
		wait := c.quotas.of(table).takeForBackground(time.Now())
		if wait == 0 {
			return nil
		}
		if err := clock.Sleep(ctx, wait); err != nil {
			return fmt.Errorf("%w: %w", ErrOverQuota, err)
		}
	}
}

// queryWithinQuota sends a query of Decant's own without taking a token from a caller.
func (c *Client) queryWithinQuota(ctx context.Context, query Query) (*Result, error) {
	if query.Constant {
		return c.queryOnce(ctx, query)
	}
	quota := c.quotas.of(query.Table)
	send := func() (*Result, error) {
		result, err := c.queryOnce(ctx, query)
		if errors.Is(err, ErrOverQuota) {
			quota.noteRefusal(time.Now())
		}
		return result, err
	}
	if reserved, forPlan := ctx.Value(allowanceKey{}).(*allowance); forPlan {
		if reserved.tokens.Add(-1) < 0 && !quota.takeForPlan(time.Now(), 1) {
			return nil, ErrOverQuota
		}
		return send()
	}
	const mostTries = 5
	for tries := 1; ; tries++ {
		if query.Awaited && tries == 1 {
			quota.takeAtOnce(time.Now())
		} else if err := c.AwaitQuota(ctx, query.Table); err != nil {
			return nil, err
		}
		result, err := send()
		if !errors.Is(err, ErrOverQuota) || tries == mostTries {
			return result, err
		}
	}
}

// ForwardQuery passes a caller's query about a table to send, and counts it against the
// table's quota. If the quota refuses it soon after Decant has spent some, it is sent again.
func (c *Client) ForwardQuery(request *http.Request, table TableName, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	quota := c.quotas.followed(table)
	if quota == nil || !quota.takeForCaller(time.Now()) || !repeatable(request) {
		return send(request)
	}
	for _, wait := range refusalPauses {
		response, err := send(withFreshBody(request))
		if err != nil || !refusedByQuota(response) {
			return response, err
		}
		_ = response.Body.Close()
		quota.noteRefusal(time.Now())
		if err := clock.Sleep(request.Context(), wait); err != nil {
			return nil, err
		}
		quota.takeForCaller(time.Now())
	}
	return send(withFreshBody(request))
}

func withFreshBody(request *http.Request) *http.Request {
	fresh := request.WithContext(request.Context())
	if request.GetBody != nil {
		fresh.Body, _ = request.GetBody() // bodies in memory cannot fail
	}
	return fresh
}

// refusedByQuota leaves the reply's body whole. Old brokers and the controller give the
// code only there.
func refusedByQuota(response *http.Response) bool {
	if response.StatusCode == http.StatusTooManyRequests {
		return true
	}
	code := response.Header.Get("X-Pinot-Error-Code")
	if code != "" {
		return code == strconv.Itoa(int(codeOverQuota))
	}
	const withRows = `{"resultTable":{`
	body := bufio.NewReader(response.Body)
	start, err := body.Peek(len(withRows))
	var held []byte
	if err == nil && string(start) != withRows {
		held, _ = io.ReadAll(io.LimitReader(body, maxHeld)) // whoever reads on meets the error again
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(held), body), response.Body}
	var parsed struct{ Exceptions []QueryError }
	_ = json.Unmarshal(held, &parsed) // anything else is no refusal
	return slices.ContainsFunc(parsed.Exceptions, func(e QueryError) bool { return e.Code == codeOverQuota })
}
