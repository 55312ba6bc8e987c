package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// plantedSum is a reply of one number, with the result header that Decant would send.
func plantedSum(sum, result string) *answers.Reply {
	reply := &answers.Reply{Status: http.StatusOK, Header: http.Header{"X-Decant-Result": {result}}}
	reply.ResultTable.DataSchema.ColumnDataTypes = []string{"LONG"}
	reply.ResultTable.Rows = [][]any{{json.Number(sum)}}
	return reply
}

func TestTheDifferentialJudgeCatchesPlantedFaults(t *testing.T) {
	t.Parallel()
	q := randomQuery{total: true}
	steady := func(answers.Query) *answers.Reply { return plantedSum("7", "") }
	wavering := func(answers.Query) *answers.Reply { return plantedSum("9", "") }
	for _, planted := range []struct {
		name   string
		got    *answers.Reply
		broker askBroker
		want   ruling
	}{
		{"a right answer", plantedSum("7", "FULL_REWRITE"), steady, same},
		{"a wrong answer from a view", plantedSum("8", "FULL_REWRITE"), steady, different},
		{"that, while the broker wavers", plantedSum("8", "FULL_REWRITE"), wavering, different},
		{"a forwarded answer that was altered", plantedSum("8", "MISS"), steady, different},
		{"that, while the broker wavers", plantedSum("8", "MISS"), wavering, excused},
	} {
		if got, _ := q.verdict(planted.broker, planted.got, plantedSum("7", "")); got != planted.want {
			t.Errorf("%s is judged %s, want %s", planted.name, got, planted.want)
		}
	}

	// A proxy that alters one forwarded answer in twenty cannot hide behind a broker that wavers.
	s := newScore()
	for i := range quickQueries {
		got := plantedSum("7", "MISS")
		if i%20 == 0 {
			got = plantedSum("8", "MISS")
		}
		outcome, _ := q.verdict(wavering, got, plantedSum("7", ""))
		s.add(q, got, false, outcome)
	}
	if err := s.check(); err == nil || !strings.Contains(err.Error(), "too many differences were excused") {
		t.Errorf("%d excuses in %d queries gave %v", s.excused, s.queries, err)
	}
}
