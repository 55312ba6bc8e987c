// Package sql reads Pinot's queries and Decant's own statements into trees, and prints them.
//
// The dialect is Pinot's, which is Calcite's Babel. [Parse] reads every SELECT that Pinot
// can run, and leaves it to Pinot to refuse the few more that it takes.
//
// Only a basic query may be matched to views, and a [Script] says whether its query is. Forwarding
// one costs only speed, while a misreading gives a wrong answer. A query is basic if:
//
//  1. it reads one table, perhaps through subqueries in FROM or WITH, and has none of the
//     fields, nodes, operators and literals that are documented as not basic;
//  2. Pinot's parser is sure to accept it, so a reserved word is never a bare name;
//  3. the supported versions of Pinot, 0.11 to 1.5, all read it the same way.
//
// Decant's own statements never reach Pinot, so the last two rules do not bind them.
//
// Every node prints as SQL that parses back to an equal tree. That holds for
// trees built by hand as well, provided that their names are quoted where they
// need to be, as [Quote] and [Col] do.
package sql
