package dag

import "encoding/binary"

// The graph's entries in the table. Their keys begin with a capital letter.
const (
	// frontierPrefix is the whole key of the heads and the log's bounds. They
	// change with every commit, so they are one value that is never scanned.
	frontierPrefix = 'F'
	// indexPrefix, a max cut and a replica lead to a node.
	indexPrefix = 'I'
	// logPrefix and a sequence number lead to a command.
	logPrefix = 'L'
	// chainPrefix and a replica lead to its tip and its entry in the base.
	chainPrefix = 'R'
)

const logKeyBytes = 1 + 8

func logKey(seq uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, logKeyBytes), logPrefix), seq)
}

func chainKey(r Replica) []byte { return append([]byte{chainPrefix}, r[:]...) }

// levelKey is the prefix of the nodes at one max cut.
func levelKey(maxCut uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 1+8+len(Replica{})), indexPrefix), maxCut)
}

func (s slot) key() []byte {
	key := append(levelKey(s.MaxCut), s.Replica[:]...)
	if s.isTwin() {
		key = append(key, s.ID[:]...)
	}
	return key
}

func slotFromKey(key []byte) (s slot, ok bool) {
	var b [AddressSize]byte
	n := copy(b[:], key[1:])
	return slot(AddressFromBytes(b)), n == AddressSize || n == AddressSize-len(s.ID)
}
