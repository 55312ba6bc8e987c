package pinot

import (
	"fmt"
	"testing"
)

func TestWideUsersKeptFromATable(t *testing.T) {
	const prefix = `"pinot.broker.access.control.`
	const inFile = prefix + `class":"org.apache.pinot.broker.broker.BasicAuthAccessControlFactory",` + prefix + `principals":"admin,Ann_B,listed,star,other",` +
		prefix + `principals.annb.excludetables":"x,call_events",` +
		prefix + `principals.listed.tables":"call_events",` + prefix + `principals.listed.callevents.rls":"org = 1",` +
		prefix + `principals.star.tables":"*",` + prefix + `principals.star.callevents.rls":"org = 1",` +
		prefix + `principals.other.excludetables":"x"`
	const users = `{"users":{"ann_BROKER":{"username":"ann","component":"BROKER","excludeTables":["call_events"]},
		"bob_CONTROLLER":{"username":"bob","component":"CONTROLLER","excludeTables":["call_events"]},
		"cy_BROKER":{"username":"cy","component":"BROKER","tables":["x"],"excludeTables":["call_events"]}}}`
	for settings, want := range map[string]string{
		inFile: "[Ann_B star]",
		prefix + `class":"org.apache.pinot.broker.broker.ZkBasicAuthAccessControlFactory"`: "[ann]",
		`"pinot.cluster.name":"local"`: "[]",
	} {
		client := controllerWith(t, map[string]string{"/users": users})
		client.brokers = clientOf(t, answering(`{"pinotConfig":{`+settings+`}}`)).brokers
		got, err := client.WideUsersKeptFrom(t.Context(), "call_events")
		if err != nil || fmt.Sprint(got) != want {
			t.Errorf("got %v (%v), want %s", got, err, want)
		}
	}
}
