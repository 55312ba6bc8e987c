package pinot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Admission is how a broker treated a read of a whole table.
type Admission struct {
	// ReachedServers says that RowFilters can be trusted: a broker sets it on no other reply.
	ReachedServers bool
	RowFilters     bool
}

// Admit asks a broker for every column of a table, since an access plugin may guard
// single ones, and for no row. Rights are settled before any server is asked, so it does
// not matter whether the servers answer, or have every segment.
//
// A caller waits for this, so it is sent and counted as that caller's own query would be.
func (c *Client) Admit(ctx context.Context, table TableName) (Admission, error) {
	text := fmt.Sprintf("SELECT * FROM %v WHERE %v LIMIT 0", table.SQL(), NoRows)
	body := fmt.Appendf(nil, `{"sql":%s}`, Text(text).AppendJSON(nil, String))
	request, err := c.newRequest(ctx, http.MethodPost, route{path: "/query/sql", database: table.Database()}, "application/json", bytes.NewReader(body))
	if err != nil {
		return Admission{}, err
	}
	request.Header["Idempotency-Key"] = nil // lets net/http resend on a connection that had gone stale
	quota := c.quotas.followed(table)
	if quota != nil {
		quota.noteSpent(time.Now())
	}
	response, err := c.ForwardQuery(request, table, func(r *http.Request) (*http.Response, error) { return c.ToBroker(r, table) })
	if err != nil {
		return Admission{}, err
	}
	defer func() { _ = response.Body.Close() }()
	if refusedByQuota(response) {
		return Admission{}, ErrOverQuota
	}
	var r reply
	if err := readReply(response, &r); err != nil {
		return Admission{}, err
	}
	for _, exception := range r.Exceptions {
		if r.ServersQueried == 0 || exception.Code == CodeDenied {
			return Admission{}, exception
		}
	}
	return Admission{ReachedServers: r.ServersQueried > 0, RowFilters: r.RowFilters}, nil
}

// noteSpent makes Decant answerable for the refusals that follow.
func (q *quota) noteSpent(now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastSpent = now
}

// MayConfigure reports whether the controller's access plugin grants the client the action
// of updating a table's config. May cannot tell: it asks only for the verb, which plugins
// that go by actions grant to everyone. No route asks about an action, so this sends an
// empty config, which the controller refuses once it has checked the caller.
func (c *Client) MayConfigure(ctx context.Context, table TableName) (bool, error) {
	err := c.call(ctx, http.MethodPut, table.route("/tables/", "", nil), "application/json", http.NoBody, nil)
	var refusal *StatusError
	if !errors.As(err, &refusal) || refusal.Status >= http.StatusInternalServerError {
		return false, err
	}
	// A refusal of the verb has other words.
	return refusal.Status != http.StatusForbidden || !strings.Contains(refusal.Message, "Access denied to"), nil
}

// Right is something that a principal may do to a table.
type Right string

// The rights that statements need.
const (
	MayCreate Right = "CREATE"
	MayUpdate Right = "UPDATE"
	MayDelete Right = "DELETE"
)

// May asks the controller whether the client holds a right over a table name.
func (c *Client) May(ctx context.Context, right Right, table TableName) (bool, error) {
	var allowed bool
	query := url.Values{"tableName": {string(table)}, "accessType": {string(right)}}
	err := c.get(ctx, route{path: "/auth/verify", query: query, database: table.Database()}, &allowed)
	if Denied(err) {
		return false, nil
	}
	return allowed, err
}
