package rpc

import (
	"errors"
	"io"
	"log/slog"
	"net/http"

	"decant/broker"
	"decant/internal/panics"
)

// reply is what an HTTP handler is writing. Closing it makes the handler's writes fail.
type reply struct {
	io.ReadCloser
	status int
	result string // the header that says how the query was answered
}

// serve runs a handler in the background, and returns once it has sent its status.
func serve(handler http.Handler, request *http.Request, log *slog.Logger) reply {
	reader, writer := io.Pipe()
	w := &pipedWriter{PipeWriter: writer, header: http.Header{}, started: make(chan reply, 1)}
	go func() {
		err := panics.Contain(log, "answering a gRPC call", func() error { return runHandler(handler, w, request) })
		w.WriteHeader(http.StatusInternalServerError) // unless the handler has sent another
		_ = writer.CloseWithError(err)                // it never fails
	}()
	started := <-w.started
	started.ReadCloser = reader
	return started
}

var errCutShort = errors.New("the reply was cut short")

// runHandler gives errCutShort where an HTTP server would drop the connection.
func runHandler(handler http.Handler, w http.ResponseWriter, request *http.Request) (err error) {
	defer func() {
		fault := recover()
		if fault == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
			err = errCutShort
		} else if fault != nil {
			panic(fault)
		}
	}()
	handler.ServeHTTP(w, request)
	return nil
}

// pipedWriter is an http.ResponseWriter whose body is read from a pipe.
type pipedWriter struct {
	*io.PipeWriter
	header  http.Header
	sent    bool
	started chan reply
}

func (w *pipedWriter) Header() http.Header { return w.header }

func (w *pipedWriter) WriteHeader(status int) {
	if w.sent || status < http.StatusOK {
		return
	}
	w.sent = true
	w.started <- reply{status: status, result: w.header.Get(broker.ResultHeader)}
}

func (w *pipedWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.PipeWriter.Write(p)
}

// Flush has nothing to do, since a pipe holds nothing back.
func (*pipedWriter) Flush() {}
