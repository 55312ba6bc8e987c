package broker

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"sync"

	"decant/catalog"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Proxy forwards requests through send, and streams the replies back. It adds no
// header and drops only those that concern one connection or other sites. It refuses
// a request whose URL is about a storage table.
func Proxy(send func(*http.Request) (*http.Response, error), log *slog.Logger) http.Handler {
	proxy := reverseProxy(send, log)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		parameters := r.URL.Query()
		if catalog.NamesStorage(r.URL.Path + " " + parameters.Get("tableName") + " " + parameters.Get("tableNameWithType")) {
			WriteError(w, http.StatusForbidden, errStorage.Error())
			return
		}
		proxy.ServeHTTP(w, r)
	})
}

// bufferPool spares each forwarded request a buffer of its own, which is most of what it would allocate.
type bufferPool struct{ pool sync.Pool }

type copyBuffer = [32 << 10]byte

var copyBuffers = &bufferPool{sync.Pool{New: func() any { return new(copyBuffer) }}}

func (b *bufferPool) Get() []byte { return b.pool.Get().(*copyBuffer)[:] }

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*copyBuffer)(buffer)) }

func reverseProxy(send func(*http.Request) (*http.Response, error), log *slog.Logger) http.Handler {
	return &httputil.ReverseProxy{
		Transport:      roundTripper(send),
		ModifyResponse: dropSharing,
		BufferPool:     copyBuffers,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, ok := r.In.Header[name]; ok {
					r.Out.Header[name] = values
				}
			}
		},
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			switch ended := r.Context().Err(); {
			case errors.Is(err, errStorage):
				WriteError(w, http.StatusForbidden, errStorage.Error())
			case errors.Is(ended, context.DeadlineExceeded):
				WriteError(w, http.StatusGatewayTimeout, "the query did not finish within its timeoutMs")
			case ended != nil:
				writeAbandoned(w)
			default:
				log.Warn("cannot reach Pinot", "path", r.URL.Path, "error", err)
				WriteError(w, http.StatusBadGateway, "Decant cannot reach Pinot: "+err.Error())
			}
		},
	}
}

// writeAbandoned answers a request whose client has left or stopped sending. Only
// the latter reads it.
func writeAbandoned(w http.ResponseWriter) {
	WriteError(w, http.StatusRequestTimeout, "the request did not arrive whole within --client-timeout")
}
