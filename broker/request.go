package broker

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"decant/internal/access"
	"decant/internal/pinot"
	"decant/internal/pipeline"
	"decant/internal/plan"
	"decant/internal/reason"
	"decant/internal/sql"
	"decant/rewrite"
)

// MaxBody is the largest request that is parsed. A larger one is forwarded.
const MaxBody = 4 << 20

// request is a query and the HTTP request that it came in, whose body can still be forwarded.
type request struct {
	*pipeline.Query
	http  *http.Request
	route Route

	kind sql.Kind
	// unread says that Pinot may find other SQL in the request than Decant has.
	unread bool
}

func readRequest(r *http.Request, route Route, now time.Time) *request {
	query := &pipeline.Query{
		Caller: access.Caller(r.Header), Route: plan.Route{Path: "/query/sql"},
		Request: rewrite.Request{Database: r.Header.Get(pinot.DatabaseHeader), Now: now},
	}
	if route.MultiStage {
		query.Route.Path = "/query"
	}
	req := &request{Query: query, http: r, route: route}
	if r.Method == http.MethodPost {
		req.readBody()
	}
	parameters, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		req.leaveUnread(reason.NotParsed.Errorf("the URL's parameters are not well formed"))
	}
	for name, values := range parameters {
		if name == "sql" && r.Method == http.MethodGet {
			req.SQL = values[0]
		} else if name != "trace" && name != "getCursor" || values[0] != "false" {
			req.Refuse(reason.UnsupportedOption.Errorf("the request has the parameter %s", name))
		}
	}
	parameters.Del("sql")
	req.Route.Parameters = parameters
	if strings.ContainsRune(req.SQL, utf8.RuneError) {
		req.leaveUnread(reason.NotParsed.Errorf("the SQL may not be valid UTF-8"))
	}
	return req
}

func (r *request) leaveUnread(problem error) {
	r.unread = true
	r.Refuse(problem)
}

func (r *request) readBody() {
	body, err := io.ReadAll(io.LimitReader(r.http.Body, MaxBody+1))
	if err != nil || len(body) > MaxBody {
		r.http.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(body), r.http.Body), r.http.Body}
		r.leaveUnread(reason.NotParsed.Errorf("the request is over %d bytes, or was cut short", MaxBody))
		return
	}
	setBody(r.http, body)
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &r.Route.Fields); err != nil {
		r.leaveUnread(reason.NotParsed.Errorf("the body is not a JSON object"))
	}
	_, media, _ := mime.ParseMediaType(r.http.Header.Get("Content-Type")) // one that is not well formed names no charset
	if !strings.EqualFold(cmp.Or(media["charset"], "utf-8"), "utf-8") {
		r.leaveUnread(reason.NotParsed.Errorf("the body is not in UTF-8"))
	}
	for name, value := range r.Route.Fields {
		text := string(value)
		switch {
		case name == "sql" && json.Unmarshal(value, &r.SQL) == nil:
		case name == "queryOptions" && json.Unmarshal(value, &r.QueryOptions) == nil:
		case name == "trace" && (text == "false" || text == `"false"`):
		default:
			r.Refuse(reason.UnsupportedOption.Errorf("the request sets %s", name))
		}
	}
}

// setBody lets the body be sent again, to another broker.
func setBody(r *http.Request, body []byte) {
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	r.Body, _ = r.GetBody()
	r.ContentLength, r.TransferEncoding = int64(len(body)), nil
}

// parse reads the SQL, which is done once for a request.
func (r *request) parse() error {
	script, err := sql.Parse(r.SQL)
	r.kind = sql.KindOf(script, err)
	if !r.kind.Own {
		r.Take(script, err, r.route.MultiStage)
	}
	return nil
}
