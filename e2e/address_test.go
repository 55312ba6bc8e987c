package e2e

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"
)

var addressesGiven atomic.Int64

// unusedAddress is given to one test only. It is below the ports of localpinot and
// of outgoing connections, so that nothing takes it while nothing listens on it.
func unusedAddress(t testing.TB) (address string) {
	t.Helper()
	eventually(t, func() error {
		address = fmt.Sprint("127.0.0.1:", 10_000+(100*int64(os.Getpid())+addressesGiven.Add(1))%5000)
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		return listener.Close()
	})
	return address
}

// closedURL is an address on which nothing listens.
func closedURL(t testing.TB) string {
	t.Helper()
	return "http://" + unusedAddress(t)
}
