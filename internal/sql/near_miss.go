package sql

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

var (
	viewVerbs     = wordSet(`CREATE DROP ALTER SHOW REFRESH SUGGEST`)
	abbreviations = wordSet(`MV MVS MATVIEW MATVIEWS MATERIALIZED_VIEW MATERIALIZED_VIEWS MATERIALIZEDVIEW MATERIALIZEDVIEWS`)
	// beforeObject may stand between a verb and what it is about.
	beforeObject = wordSet(`OR REPLACE CREATE`)
)

// nearMiss gives a hint for a text that was meant as one of Decant's statements, and that Pinot
// would only refuse. It gives nil for any other. The lexer has just read the verb.
func nearMiss(l lexer, verb token) *Error {
	object := l.next()
	for beforeObject[object.key] {
		object = l.next()
	}
	noun := l.next()
	hint := func(at token, format string, args ...any) *Error {
		return errorAt(l.text, at.start, fmt.Sprintf(format, args...))
	}
	takesView := viewVerbs[verb.key] || (verb.key == "EXPLAIN" || verb.key == "DESCRIBE") && strings.HasPrefix(noun.key, "VIEW")
	switch {
	case takesView && abbreviations[object.key]:
		return hint(object, "expected MATERIALIZED VIEW%s, found %s", when(strings.HasSuffix(object.key, "S"), "S"), object.text)
	case takesView && isSlipFor("MATERIALIZED", object.key):
		return hint(object, "unknown word %s; did you mean MATERIALIZED?", object.text)
	case verb.key == "PAUSE" || verb.key == "RESUME":
		return hint(verb, "write ALTER MATERIALIZED VIEW name %s", verb.key)
	case verb.key == "SUGGEST" && !ownObjects[object.key]:
		return hint(object, "write SUGGEST MATERIALIZED VIEWS")
	case verb.key == "REFRESH" && (object.key == "VIEW" || object.key == "TABLE"):
		return hint(object, "write REFRESH MATERIALIZED VIEW %s", l.nameIn(noun))
	case verb.key == "REFRESH" && !ownObjects[object.key]:
		return hint(object, "write REFRESH MATERIALIZED VIEW %s", l.nameIn(object))
	case verb.key == "ALTER" && object.key == "VIEW":
		return hint(object, "write ALTER MATERIALIZED VIEW; to change a plain view, write CREATE OR REPLACE VIEW")
	case object.key == "MATERIALIZED" && strings.HasPrefix(noun.key, "VIEW") && !viewVerbs[verb.key] && !readingVerbs[verb.key]:
		return hint(verb, "expected CREATE, DROP, ALTER, REFRESH, SHOW, DESCRIBE or SUGGEST, found %s", excerpt(verb.text))
	}
	return nil
}

// isSlipFor reports whether a word is a few letters away from a long keyword.
func isSlipFor(keyword, word string) bool {
	const mostSlips = 3
	return word != keyword && len(word) <= len(keyword)+mostSlips && levenshtein.ComputeDistance(word, keyword) <= mostSlips
}

// nameIn gives the name that a token begins, as it was typed, or else a placeholder.
func (l lexer) nameIn(first token) string {
	if first.kind != wordToken && first.kind != quotedToken {
		return "name"
	}
	l.pos = first.end
	end := first.end
	if l.next().key == "." {
		end = l.next().end
	}
	return excerpt(l.text[first.start:end])
}
