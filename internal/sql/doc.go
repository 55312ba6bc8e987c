// Package sql reads and prints the queries that Decant may rewrite, and Decant's
// own statements about views.
//
// The dialect is Pinot's, which is Calcite's Babel. A query that does not parse
// is forwarded to the broker unchanged, so a refusal costs only speed, while a
// misreading gives a wrong answer. Parse therefore accepts a query only if:
//
//  1. the tree can hold all of it, which rules out joins, unions, windows and
//     subqueries in expressions;
//  2. Pinot's parser accepts it too, so a reserved word is never a bare name;
//  3. the supported versions of Pinot, 0.11 to 1.5, all read it the same way.
//
// Decant's own statements never reach Pinot, so the last two rules do not bind them.
// An [Error] tells the two kinds apart. A view's query that breaks the first is kept
// as text, which [Mentions] and [OutlineOf] describe by its tokens.
//
// Every node prints as SQL that parses back to an equal tree. That holds for
// trees built by hand as well, provided that their names are quoted where they
// need to be, as [Quote] and [Col] do.
package sql
