package limit

import "time"

// The bounds on clients of the HTTP API. They are local to one peer.
const (
	// RequestBytes bounds a request's body, imports aside. It leaves room for
	// the largest transaction with every byte written as a JSON escape.
	RequestBytes = 32 << 20

	// RequestBytesInFlight bounds the large bodies held in memory at once;
	// further ones wait their turn.
	RequestBytesInFlight = 4 * RequestBytes

	// BatchTxns bounds the transactions in one request to /v1/batch.
	BatchTxns = 1024

	// HeaderBytes bounds a request's line and headers. The longest honest one
	// holds a key, a full path and a set element, all percent-encoded.
	HeaderBytes = 128 << 10

	// ImportLineBytes bounds one line of an import. A larger collection takes
	// several lines, as export writes it.
	ImportLineBytes = 64 << 20

	// Imports bounds the imports that run at once; further ones wait their turn.
	Imports = 8

	// ImportStallTime is how long an import may send nothing. It is generous
	// because the sender is often a pipe from a slow query.
	ImportStallTime = time.Hour

	// Connections bounds open connections; further ones wait to be accepted.
	Connections = 8192

	// Watchers bounds open watches, so that they leave connections for others.
	Watchers = Connections / 2

	// PageItems bounds the keys or log entries in one answer, and
	// DefaultPageItems applies when the request names no limit.
	PageItems        = 10_000
	DefaultPageItems = 1000

	// PageBytes is the size at which a page of keys ends early.
	PageBytes = 4 << 20

	// Logins bounds the dashboard links that are waiting to be opened.
	Logins = 64

	// LoginTime is how long a dashboard link can be opened.
	LoginTime = 5 * time.Minute

	// HeaderTime bounds the wait for a request's headers.
	HeaderTime = 10 * time.Second

	// StallTime is how long a client may take over a request's body, or leave
	// an answer unread, before it is disconnected.
	StallTime = time.Minute

	// IdleTime bounds the wait for a connection's next request.
	IdleTime = 2 * time.Minute
)
