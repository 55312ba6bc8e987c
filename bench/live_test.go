package main

import (
	"encoding/json"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

func replyWith(t *testing.T, rows string) *answers.Reply {
	t.Helper()
	reply := &answers.Reply{Status: 200}
	decoder := json.NewDecoder(strings.NewReader(`{"resultTable":{"rows":[` + rows + `]}}`))
	decoder.UseNumber()
	if err := decoder.Decode(reply); err != nil {
		t.Fatal(err)
	}
	return reply
}

func TestAnAnswerMustLieInItsBracket(t *testing.T) {
	least := replyWith(t, "[10,100.0]")
	most := replyWith(t, "[12,130.0]")
	for rows, right := range map[string]bool{
		"[10,100.0]": true, "[11,110.0]": true, "[12,130.0]": true,
		"[9,110.0]": false, "[11,131.0]": false, "[11,null]": false, "[11]": false, "": false, "[11,110.0],[11,110.0]": false,
	} {
		if err := liesBetween(replyWith(t, rows), least, most); (err == nil) != right {
			t.Errorf("the rows %q give %v", rows, err)
		}
	}
}
