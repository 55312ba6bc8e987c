// Package panics keeps a fault in one piece of work from ending the process, which
// stands in front of every dashboard.
package panics

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
)

// ErrPanic marks the error that a panic became.
var ErrPanic = errors.New("a fault in Decant")

// Contain runs f. If that panics, it logs the stack with a word for the work, and gives an ErrPanic.
// It lets through the panic by which an HTTP handler drops its connection, which is no fault.
func Contain(log *slog.Logger, work string, f func() error) (err error) {
	defer func() {
		fault := recover()
		if fault == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
			panic(fault)
		}
		if fault != nil {
			log.Error(ErrPanic.Error(), "while", work, "panic", fault, "stack", string(debug.Stack()))
			err = fmt.Errorf("%w: %v", ErrPanic, fault)
		}
	}()
	return f()
}
