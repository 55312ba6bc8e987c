package console

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// Client sends statements to either of Decant's ports, or to both.
type Client struct {
	url      string
	adminURL string // takes Get, and the statements that change something
	header   http.Header
	http     *http.Client
}

// NewClient makes a Client that sends a header, which may be nil, with each request.
func NewClient(url string, header http.Header) *Client {
	url = strings.TrimSuffix(url, "/")
	return &Client{url: url, adminURL: url, header: header, http: http.DefaultClient}
}

// Result is the reply to a statement that succeeded.
type Result struct {
	ResultTable struct {
		DataSchema struct{ ColumnNames []string }
		Rows       [][]json.RawMessage
	}
	NumDocsScanned                       int64
	NumGroupsLimitReached, PartialResult bool

	outcome string // the X-Decant-Result header
	took    time.Duration
}

// Execute runs one statement. During a REFRESH, it shows progress on status.
func (c *Client) Execute(ctx context.Context, statement string, status io.Writer) (*Result, error) {
	defer c.watchRefresh(ctx, statement, status)()
	return c.execute(ctx, statement)
}

func (c *Client) execute(ctx context.Context, statement string) (*Result, error) {
	body, _ := json.Marshal(map[string]string{"sql": statement}) // strings always marshal
	port := c.url
	if sql.KindOf(sql.Parse(statement)).ChangesViews() {
		port = c.adminURL
	}
	began := time.Now()
	// Each port has one of the two routes, and runs nothing that is sent to the other.
	r, err := c.send(ctx, http.MethodPost, port+"/query/sql", body)
	if err == nil && r.lacksRoute() {
		began = time.Now()
		r, err = c.send(ctx, http.MethodPost, port+"/sql", body)
	}
	if err != nil {
		return nil, err
	}
	result := &Result{outcome: r.outcome, took: time.Since(began)}
	if r.lacksRoute() {
		return nil, fmt.Errorf("%s takes no SQL; give --url the address of either of Decant's ports, with no path", port)
	}
	if err := r.decode(result); err != nil {
		return nil, err
	}
	for _, row := range result.ResultTable.Rows {
		if columns := len(result.ResultTable.DataSchema.ColumnNames); len(row) != columns {
			return nil, fmt.Errorf("the reply has a row of %d cells for %d columns", len(row), columns)
		}
	}
	return result, nil
}

// Get reads a JSON document from the port that stands in for the controller.
func (c *Client) Get(ctx context.Context, path string, document any) error {
	r, err := c.send(ctx, http.MethodGet, c.adminURL+path, nil)
	if err != nil {
		return err
	}
	return r.decode(document)
}

// View is what the list of views says of one.
type View struct {
	Name     pinot.TableName `json:"materializedViewTableName"`
	Progress struct{ Done, Total int }
}

// Views lists the views, on the port that stands in for the controller.
func (c *Client) Views(ctx context.Context) ([]View, error) {
	var list struct{ MaterializedViews []View }
	err := c.Get(ctx, "/materializedViews", &list)
	return list.MaterializedViews, err
}

// wrongPort is the outcome of a change that was sent to the port for queries.
const wrongPort = "WRONG_PORT"

type response struct {
	status  int
	outcome string
	body    []byte
}

func (c *Client) send(ctx context.Context, method, url string, body []byte) (*response, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, c.header)
	request.Header.Set("Content-Type", "application/json")
	reply, err := c.http.Do(request)
	if dial := (*net.OpError)(nil); errors.As(err, &dial) && dial.Op == "dial" {
		return nil, fmt.Errorf("cannot reach Decant at %s (%w); start it with decant serve, or give its address with --url", request.URL.Scheme+"://"+request.URL.Host, dial.Err)
	} else if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	r := &response{status: reply.StatusCode, outcome: reply.Header.Get("X-Decant-Result")}
	r.body, err = io.ReadAll(reply.Body)
	return r, err
}

func (r *response) lacksRoute() bool {
	return r.outcome == "" && (r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed)
}

// decode knows Pinot's three ways to fail: a status, a list of exceptions, and,
// from an old controller, plain text with the status 200.
func (r *response) decode(document any) error {
	var problem struct {
		Error      string
		Exceptions []*pinot.QueryError
	}
	var err error
	switch notJSON := json.Unmarshal(r.body, &problem); {
	case r.outcome == wrongPort:
		return fmt.Errorf("%s; give --url that port, which also takes queries", problem.Error)
	case problem.Error != "" && r.outcome == ownStatement:
		err = errors.New(problem.Error)
	case len(problem.Exceptions) > 0 && problem.Exceptions[0] != nil:
		err = problem.Exceptions[0]
	case r.status != http.StatusOK:
		err = fmt.Errorf("HTTP %d: %s", r.status, cmp.Or(problem.Error, firstLines(r.body), http.StatusText(r.status)))
	case notJSON != nil:
		err = fmt.Errorf("the reply is not a result: %s", firstLines(r.body))
	default:
		return json.Unmarshal(r.body, document)
	}
	if r.status == http.StatusUnauthorized || r.status == http.StatusForbidden || pinot.Denied(err) {
		return fmt.Errorf("%w; give credentials that may do this with --credentials or DECANT_AUTH", err)
	}
	return err
}

// firstLines stops short of a stack trace.
func firstLines(body []byte) string {
	text, _, _ := strings.Cut(string(body), "\n\t")
	return fmt.Sprintf("%.400s", strings.Join(strings.Fields(text), " "))
}
