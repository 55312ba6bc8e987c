// Package e2e tests Decant as its users meet it: over HTTP, in front of a real
// Pinot, whose own answers are the expected values.
//
// Pinot starts once for the run. DECANT_PINOT_HOME or DECANT_PINOT_VERSION picks the
// release. To reuse a running test cluster, set DECANT_TEST_CLUSTER to its
// controller URL, broker URL and ZooKeeper address, separated by commas.
package e2e
