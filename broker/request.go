package broker

import (
	"bytes"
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
	"decant/internal/plan"
	"decant/internal/reason"
	"decant/internal/sql"
	"decant/rewrite"
)

// MaxBody is the largest request that is parsed. A larger one is forwarded.
const MaxBody = 4 << 20

// request is a query request. Its body can still be forwarded.
type request struct {
	*http.Request
	route Route
	began time.Time

	sql          string
	queryOptions string
	fields       map[string]json.RawMessage // of a POST
	// unread says that Pinot may find other SQL in the request than Decant has.
	unread bool

	kind    sql.Kind
	script  *sql.Script // nil if it could not be parsed, and for Decant's own statements
	traits  *sql.Traits // of the script
	query   *sql.Select // nil unless it is basic
	options rewrite.Options
	table   pinot.TableName
	problem error // a reason why it cannot be rewritten, whatever the views

	// admitted and denied give the outcome of the access check. Both are false if it had none.
	admitted, denied bool

	shadowed *plan.Plan // that would have answered it, but for shadow mode
}

func readRequest(r *http.Request, route Route, now time.Time) *request {
	req := &request{Request: r, route: route, began: now}
	if r.Method == http.MethodPost {
		req.readBody()
	}
	parameters, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		req.leaveUnread(reason.NotParsed.Errorf("the URL's parameters are not well formed"))
	}
	for name, values := range parameters {
		if name == "sql" && r.Method == http.MethodGet {
			req.sql = values[0]
		} else if name != "trace" && name != "getCursor" || values[0] != "false" {
			req.refuse(reason.UnsupportedOption.Errorf("the request has the parameter %s", name))
		}
	}
	if strings.ContainsRune(req.sql, utf8.RuneError) {
		req.leaveUnread(reason.NotParsed.Errorf("the SQL may not be valid UTF-8"))
	}
	return req
}

func (r *request) refuse(problem error) {
	if r.problem == nil {
		r.problem = problem
	}
}

func (r *request) leaveUnread(problem error) {
	r.unread = true
	r.refuse(problem)
}

func (r *request) readBody() {
	body, err := io.ReadAll(io.LimitReader(r.Body, MaxBody+1))
	if err != nil || len(body) > MaxBody {
		r.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(body), r.Body), r.Body}
		r.leaveUnread(reason.NotParsed.Errorf("the request is over %d bytes, or was cut short", MaxBody))
		return
	}
	setBody(r.Request, body)
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &r.fields); err != nil {
		r.leaveUnread(reason.NotParsed.Errorf("the body is not a JSON object"))
	}
	if _, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); parameters["charset"] != "" && !strings.EqualFold(parameters["charset"], "utf-8") {
		r.leaveUnread(reason.NotParsed.Errorf("the body is not in UTF-8"))
	}
	for name, value := range r.fields {
		switch text := string(value); {
		case name == "sql" && json.Unmarshal(value, &r.sql) == nil:
		case name == "queryOptions" && json.Unmarshal(value, &r.queryOptions) == nil:
		case name == "trace" && (text == "false" || text == `"false"`):
		default:
			r.refuse(reason.UnsupportedOption.Errorf("the request sets %s", name))
		}
	}
}

// setBody lets the body be sent again, to another broker.
func setBody(r *http.Request, body []byte) {
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	r.Body, _ = r.GetBody()
	r.ContentLength, r.TransferEncoding = int64(len(body)), nil
}

// parse reads a query, or says why it cannot. It leaves Decant's own statements alone.
func (r *request) parse() error {
	script, err := sql.Parse(r.sql)
	r.kind = sql.KindOf(script, err)
	if r.kind.Own {
		return nil
	}
	if err != nil {
		r.options = rewrite.ReadOptions(nil, r.queryOptions, r.route.MultiStage)
		return rewrite.NotBasic(err)
	}
	r.script, r.traits = script, sql.TraitsOf(script.Query())
	r.options = rewrite.ReadOptions(script.Options, r.queryOptions, r.route.MultiStage)
	if script.NotBasic != nil {
		if tables := r.tables(); len(tables) > 0 {
			r.table = tables[0]
		}
		return rewrite.NotBasic(script.NotBasic)
	}
	r.query = script.Query()
	r.table, _ = r.forPlanning().Table()
	return nil
}

// tables lists the tables that the query names. It gives none if the query could not be parsed.
func (r *request) tables() []pinot.TableName {
	if r.traits == nil {
		return nil
	}
	var tables []pinot.TableName
	for _, mention := range r.traits.Tables {
		name, _ := pinot.ResolveName(mention.Table, r.database()) // a contradiction names no table
		tables = append(tables, name)
	}
	return tables
}

func (r *request) database() string { return r.Header.Get(pinot.DatabaseHeader) }

func (r *request) caller() pinot.Identity { return access.Caller(r.Header) }

func (r *request) forPlanning() rewrite.Request {
	return rewrite.Request{Select: r.query, Database: r.database(), Options: r.options, Now: r.began}
}
