package crdt

// Untyped is the inverse of Delta.Typed, for applying deltas of several authors as one.
func Untyped(d ORMapDelta) Delta { return Delta(d.lattice) }

// Payload is the inverse of Parse.
func Payload(d Delta, author Replica) []byte { return appendRows(nil, d.rows, &author) }
