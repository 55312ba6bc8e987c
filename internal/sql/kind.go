package sql

import (
	"errors"
	"strings"
)

// Kind is what the opening keywords of a request settle, whether or not the rest is well formed.
type Kind struct {
	// Own marks one of Decant's own statements, which Pinot would not understand. Any other
	// text is Pinot's to judge.
	Own bool
	// OnlyReads marks a statement that changes nothing, be it Pinot's or Decant's.
	OnlyReads bool
}

// ChangesViews reports whether the statement is one of Decant's, other than those that only read.
func (k Kind) ChangesViews() bool { return k.Own && !k.OnlyReads }

// KindOf gives the kind of a request from the results of Parse, even if that failed.
func KindOf(script *Script, err error) Kind {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Kind
	}
	return script.Kind
}

var (
	readingVerbs = wordSet(`SELECT WITH VALUES ( EXPLAIN SHOW SUGGEST DESCRIBE DESC`)
	// ownObjects are what Decant's statements are about. Pinot has none of them.
	ownObjects = wordSet(`MATERIALIZED VIEW VIEWS INDEX INDEXES SINK SINKS SOURCE CONNECTION CLUSTER AUTOMATIC`)
)

// readKind is the parser's look ahead, past any SET, to the keywords that open the statement.
// They choose between Pinot's grammar and Decant's, which differ from the first token on.
//
// It also gives the hint for a near miss. That changes nothing, so either port may answer it.
func readKind(text string) (Kind, *Error) {
	l := &lexer{text: text, pos: markLength(text)}
	verb := l.next()
	setsCluster := false
	for verb.key == "SET" || verb.key == ";" {
		if verb.key == "SET" {
			verb = l.next()
			setsCluster = verb.key == "CLUSTER"
		}
		for verb.key != ";" && verb.kind != endToken {
			verb = l.next()
		}
		verb = l.next()
	}
	if verb.kind == endToken {
		return Kind{Own: setsCluster}, nil
	}
	if hint := nearMiss(*l, verb); hint != nil {
		return Kind{Own: true, OnlyReads: true}, hint
	}
	var after [3]string
	for i := range after {
		after[i] = l.next().key
	}
	return Kind{Own: opensOwnStatement(verb.key, after), OnlyReads: readingVerbs[verb.key]}, nil
}

func opensOwnStatement(verb string, after [3]string) bool {
	switch verb {
	case "EXPLAIN":
		return after[0] == "REWRITE" || after[0] == "CREATE" ||
			after[0] == "ANALYZE" && after[1] == "REWRITE" || after == [3]string{"PLAN", "FOR", "CREATE"}
	case "CREATE":
		return ownObjects[after[0]] || after[0] == "OR" && after[1] == "REPLACE" && ownObjects[after[2]]
	case "SHOW":
		return ownObjects[after[0]] || after[0] == "CREATE" && ownObjects[after[1]]
	case "DESCRIBE", "DESC":
		return after[0] != "TABLE"
	case "DROP", "ALTER", "REFRESH", "SUGGEST":
		return ownObjects[after[0]]
	}
	return verb == "SUBSCRIBE"
}

// markLength is the length of the byte order mark that text begins with, if any.
func markLength(text string) int {
	return len(text) - len(strings.TrimPrefix(text, byteOrderMark))
}
