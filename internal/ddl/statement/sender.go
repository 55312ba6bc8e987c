package statement

import "net/http"

// User names the sender of a request for a log, and shows no secret. Only Basic credentials
// with a password hold a name: without one, the name may itself be a key.
func (r Request) User() string {
	header := http.Header(r.Caller)
	name, password, _ := (&http.Request{Header: header}).BasicAuth()
	switch {
	case r.ByDecant:
		return "(decant)"
	case password != "":
		return name
	case header.Get("Authorization") != "":
		return "(token)"
	}
	return "(anonymous)"
}
