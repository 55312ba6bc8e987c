// Package panics keeps a fault in one piece of work from ending the process, which
// stands in front of every dashboard.
package panics

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
)

// ErrPanic marks the error that a panic became.
var ErrPanic = errors.New("a fault in Decant")

// Contain runs f. If that panics, it logs the stack with a word for the work, and gives an ErrPanic.
func Contain(log *slog.Logger, work string, f func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			log.Error(ErrPanic.Error(), "while", work, "panic", fault, "stack", string(debug.Stack()))
			err = fmt.Errorf("%w: %v", ErrPanic, fault)
		}
	}()
	return f()
}
