// Package refusal says why a statement, or a request about views, was not carried out.
// It is to statements what package reason is to queries.
package refusal

import (
	"errors"
	"fmt"

	"decant/catalog"
)

// Kind tells the sender what to do about a refusal.
type Kind string

// The kinds of refusal.
const (
	Invalid         Kind = "invalid"         // correct the statement
	Unauthenticated Kind = "unauthenticated" // correct the credentials
	Forbidden       Kind = "forbidden"       // get the right
	NotFound        Kind = "not found"       // what it names does not exist
	Conflict        Kind = "conflict"        // something that exists is in the way
	Unavailable     Kind = "unavailable"     // send it again later
	Failed          Kind = "failed"          // any other error
)

type refusal struct {
	kind    Kind
	message string
}

func (r *refusal) Error() string { return r.message }

// Errorf makes a refusal of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &refusal{kind: k, message: fmt.Sprintf(format, args...)}
}

// KindOf classifies any error. It gives no Kind for nil.
func KindOf(err error) Kind {
	var refused *refusal
	switch {
	case err == nil:
		return ""
	case errors.As(err, &refused):
		return refused.kind
	case errors.Is(err, catalog.ErrNotFound):
		return NotFound
	case errors.Is(err, catalog.ErrExists), errors.Is(err, catalog.ErrRead), errors.Is(err, catalog.ErrInputGone), errors.Is(err, catalog.ErrBehind):
		return Conflict
	case errors.Is(err, catalog.ErrCycle):
		return Invalid
	}
	return Failed
}
