// Package api is a peer's HTTP interface: the server that puts a node behind
// it, and the Go client that calls it. It adds no rules about data; those are
// crdtstore's. openapi.json describes every request.
//
// A daemon calls [Listen], then [Listener.Serve] with its node. A program on
// the same machine calls [Dial] with the peer's directory.
package api
