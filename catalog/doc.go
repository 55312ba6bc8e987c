// Package catalog keeps views' definitions and buckets in a key-value store, and
// a copy of them in memory for queries to read.
//
// The store holds JSON under these keys:
//
//	catalog               the format version and the catalog's id
//	revision              rewritten by every change, which orders them all
//	views/<id>            a View
//	heads/<id>            the view's last finished pass, and its Gaps; rewritten with its buckets
//	buckets/<id>/<page>   a list of neighbouring Buckets
//	editions/<id>         how the view's Edition differs from its buckets, while it does
//	parts/<id>/<part>     that this catalog uploaded the part, or has replaced it
//	dropped/<id>          a dropped view's storage table, until it has been deleted
//	deleted               the ids of the latest views whose tables have been deleted
//	leases/<id>           held while an instance works on the view
//	boards/<id>           the builds that the holder of the lease shares with other instances
//	claims/<id>/<build>   that an instance has taken on one of those, and then its buckets
//	reports/<id>          a sink's lag and last error
//	automatic/...         what package autoviews remembers, and each instance's traffic
//
// Nothing in Pinot is deleted for being absent from the catalog, which may be an older
// copy: only what a record says was dropped, replaced or abandoned.
//
// Whether a bucket is valid is never stored. It follows from comparing the
// bucket's fingerprint with the base table, so no invalidation can be lost.
package catalog
