package freshness

import (
	"testing"

	"github.com/go-zookeeper/zk"
)

func TestOnlyAStreamsProgressLeavesSealedSegmentsConfirmed(t *testing.T) {
	const segments = "/c/PROPERTYSTORE/SEGMENTS/"
	for znode, want := range map[string][scopes]uint64{
		"/c/IDEALSTATES/t_REALTIME":                        {Everything: 1},
		segments + "t_REALTIME":                            {Everything: 1},
		segments + "t_REALTIME/consuming":                  {Everything: 1},
		segments + "t_REALTIME/sealed":                     {Everything: 1, SealedOnly: 1},
		segments + "t_OFFLINE/new":                         {Everything: 1, SealedOnly: 1},
		"/c/IDEALSTATES/t_OFFLINE":                         {Everything: 1, SealedOnly: 1},
		"/c/PROPERTYSTORE/CONFIGS/TABLE/t_REALTIME":        {Everything: 1, SealedOnly: 1},
		"/c/PROPERTYSTORE/CONTROLLER_JOBS/RELOAD_SEGMENT":  {Everything: 1, SealedOnly: 1},
		segments + "other_OFFLINE/sealed":                  {},
		"/c/PROPERTYSTORE/CONTROLLER_JOBS/TABLE_REBALANCE": {},
	} {
		s := &subscription{znodes: znodes{cluster: "/c", table: "t", schema: "t"}, sealed: func(name string) bool { return name == "sealed" }}
		s.hear(zk.Event{Type: zk.EventNodeDataChanged, Path: znode})
		if got := s.counts(); got != want {
			t.Errorf("a change of %s counts as %v, want %v", znode, got, want)
		}
	}
}
