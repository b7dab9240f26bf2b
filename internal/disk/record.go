package disk

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"

	"github.com/plaitdb/plait/internal/table"
)

// A record is one commit in the journal:
//
//	salt (8) | checksum of the rest (4) | bytes of changes (4) | version (8) | changes
//
// A change is the length of its key, one more than the length of its value or
// zero for a delete, the key and the value. The salt is random, and names the
// file. It finds the records after a broken one, and no user can make a value
// that looks like a record.
const (
	saltBytes   = 8
	headerBytes = saltBytes + 4 + 4 + 8
)

type salt [saltBytes]byte

// change gives a key a value, or deletes it if that is nil.
type change struct{ key, value []byte }

type record struct {
	version uint64
	changes []byte
}

func maxRecordBytes(o *table.Overlay) int {
	return headerBytes + o.Bytes() + 2*binary.MaxVarintLen32*o.Len()
}

func appendRecord(b []byte, s salt, version uint64, o *table.Overlay) []byte {
	start := len(b)
	b = binary.LittleEndian.AppendUint64(append(append(b, s[:]...), make([]byte, 4+4)...), version)
	for key, value := range o.Writes() {
		size := uint64(len(value))
		if value != nil {
			size++
		}
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(len(key))), size)
		b = append(append(b, key...), value...)
	}
	sealed := b[start+saltBytes:]
	binary.LittleEndian.PutUint32(sealed[4:], uint32(len(b)-start-headerBytes))
	binary.LittleEndian.PutUint32(sealed, crc32.Checksum(sealed[4:], castagnoli))
	return b
}

// recordsIn yields the whole records of a journal file, passing over broken ones.
// Those of an earlier generation may follow the latest's.
func recordsIn(file []byte, s salt) iter.Seq[record] {
	return func(yield func(record) bool) {
		for rest := file; ; {
			var found bool
			if _, rest, found = bytes.Cut(rest, s[:]); !found || len(rest) < headerBytes-saltBytes {
				return
			}
			end := headerBytes - saltBytes + uint64(binary.LittleEndian.Uint32(rest[4:]))
			if end > uint64(len(rest)) || binary.LittleEndian.Uint32(rest) != crc32.Checksum(rest[4:end], castagnoli) {
				continue
			}
			if !yield(record{binary.LittleEndian.Uint64(rest[8:]), rest[headerBytes-saltBytes : end]}) {
				return
			}
			rest = rest[end:]
		}
	}
}

// changesIn yields slices of b, which has passed its checksum.
func changesIn(b []byte) iter.Seq[change] {
	return func(yield func(change) bool) {
		for len(b) > 0 {
			keyBytes, n := binary.Uvarint(b)
			size, m := binary.Uvarint(b[n:])
			c := change{key: b[n+m:][:keyBytes]}
			if b = b[n+m:][keyBytes:]; size > 0 {
				c.value, b = b[:size-1], b[size-1:]
			}
			if !yield(c) {
				return
			}
		}
	}
}
