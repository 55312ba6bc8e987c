package localpinot

import "testing"

func TestFreePortsAreNotThoseOfOutgoingConnections(t *testing.T) {
	p, err := choosePorts(Options{})
	if err != nil {
		t.Fatal(err)
	}
	seen := map[int]bool{}
	for _, port := range []int{p.ZooKeeper, p.Controller, p.Broker, p.BrokerMailbox, p.ServerAdmin, p.ServerNetty, p.ServerWorker, p.ServerMailbox} {
		if port < 1024 || port >= 32768 || seen[port] {
			t.Errorf("port %d among %+v", port, p)
		}
		seen[port] = true
	}
}
