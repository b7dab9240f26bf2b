package main

import (
	"io"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node/api"
)

// way is how a user reaches a peer.
type way int

const (
	viaGo way = iota
	viaHTTP
	viaCLI
)

var (
	everyWay = []way{viaGo, viaHTTP, viaCLI}
	wayNames = [...]string{"Go", "HTTP", "CLI"}
)

func (w way) String() string { return wayNames[w] }

// door is a running peer's features, by one way.
type door interface {
	// write applies one transaction, and returns its cursor.
	write(ops ...crdt.Op) string
	// read returns the pages of a value, or with a limit only the first.
	read(key string, limit int) []crdt.Value
	has(key, element string) bool
	// list visits up to q.Limit keys, or all if that is zero, and counts them.
	list(q api.KeysQuery, visit func(crdt.Value)) int
	// log counts the commands that it was given.
	log(key string, limit int) int
	// watch opens a watch. Await, called once, closes it after so many changes
	// and returns the key of the last.
	watch(after string) (await func(changes int) (string, error))
	importLines(r io.Reader) int
	export(w io.Writer)
	backup(w io.Writer)
	verify() crdtstore.Report
	keys() int // From the status.
}

// awaitChanges reads events until they have brought so many changes.
func awaitChanges(changes int, next func() ([]crdt.Change, error)) (lastKey string, _ error) {
	for changes > 0 {
		batch, err := next()
		if err != nil {
			return "", err
		}
		if len(batch) == 0 {
			return "", crdtstore.ErrStaleCursor
		}
		changes, lastKey = changes-len(batch), batch[len(batch)-1].Key
	}
	return lastKey, nil
}

func ignore(crdt.Value) {}
