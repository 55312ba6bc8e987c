// Package rewrite turns a query, a snapshot of its table's views and the time into
// a Plan, or into the reason why there is none. It does no I/O.
//
// A view can answer for a range of time when:
//
//  1. It is allowed and recent enough, and its null handling is the query's or makes no difference.
//  2. It keeps every row that the query needs: the query's filter implies its own.
//  3. Everything else that the query filters or groups on can be computed from its
//     keys. An expression of time counts if it is constant over each grain, and a
//     condition if the aggregates are stored with it as their FILTER.
//  4. It stores every state that the aggregates need, or its keys give it.
//  5. The range is whole grains of valid buckets, and no comparison with the time
//     changes its answer inside one of those grains.
//  6. It at least halves the rows read.
//
// Views take their ranges cheapest first. What is left, and whatever has been added
// to a bucket since it was built, is read from the base table.
//
// A query of any other form is cut into blocks, each of which is planned like that (blocks.go). A view
// that stores the groups of a join, or of another view, is first described as one that stores the states
// of a single table (summary.go).
//
// The package also writes the queries that read views by name, and it lends two things to others:
//
//   - Definition writes the queries with which a build reads and proves the rows of a view that
//     stores rows. A definition may name views, and must expand them just as a read by name does.
//   - CheckCore tells CREATE whether both engines give a view the same groups. Matching asks the
//     same of each multi-stage query, so one set of rules answers both.
package rewrite
