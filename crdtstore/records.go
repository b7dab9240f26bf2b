package crdtstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// Backups and staged state transfers are sequences of records:
//
//	kind (1 byte) | length (4) | body | CRC-32C of every record so far (4)
//
// A record of kind endRecord comes last, so a cut file never passes for a whole one.
type recordKind byte

const (
	endRecord      recordKind = 'z'
	filesRecord    recordKind = 'f' // Pairs of name and content.
	entriesRecord  recordKind = 'e' // Pairs of table key and value.
	rowsRecord     recordKind = 'r' // Pairs of row key and value.
	commandsRecord recordKind = 'c' // A batch of commands.
)

// recordBytes is the size at which a record of pairs is ended.
const recordBytes = 256 << 10

var (
	errTruncated = errors.New("it ends too soon")
	errChecksum  = errors.New("it fails its checksum")
	errPairs     = errors.New("malformed key and value")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

type recordWriter struct {
	w   io.Writer
	sum uint32
}

func (r *recordWriter) write(kind recordKind, body []byte) error {
	head := binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(len(body)))
	r.sum = crc32.Update(crc32.Update(r.sum, castagnoli, head), castagnoli, body)
	for _, part := range [...][]byte{head, body, binary.BigEndian.AppendUint32(nil, r.sum)} {
		if _, err := r.w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// readRecords visits each checked record before the end. Visit may keep the body.
func readRecords(r io.Reader, visit func(recordKind, []byte) error) error {
	var sum uint32
	for {
		var head [5]byte
		if _, err := io.ReadFull(r, head[:]); err != nil {
			return truncated(err)
		}
		// The length is not yet checked, so memory follows the bytes that really come.
		size := int64(binary.BigEndian.Uint32(head[1:]))
		buf := bytes.NewBuffer(make([]byte, 0, min(size, 2*recordBytes)+4+bytes.MinRead))
		if _, err := io.CopyN(buf, r, size+4); err != nil {
			return truncated(err)
		}
		body, tail := buf.Bytes()[:size:size], buf.Bytes()[size:]
		sum = crc32.Update(crc32.Update(sum, castagnoli, head[:]), castagnoli, body)
		if binary.BigEndian.Uint32(tail) != sum {
			return errChecksum
		}
		if recordKind(head[0]) == endRecord {
			return nil
		}
		if err := visit(recordKind(head[0]), body); err != nil {
			return err
		}
	}
}

func truncated(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errTruncated
	}
	return err
}

func appendPair(b, key, value []byte) []byte {
	b = append(binary.AppendUvarint(b, uint64(len(key))), key...)
	return append(binary.AppendUvarint(b, uint64(len(value))), value...)
}

// eachPair visits what appendPair wrote, as slices of b.
func eachPair(b []byte, visit func(key, value []byte) error) error {
	for len(b) > 0 {
		var pair [2][]byte
		for i := range pair {
			size, n := binary.Uvarint(b)
			if n <= 0 || size > uint64(len(b)-n) {
				return fmt.Errorf("%w, %d bytes from the end", errPairs, len(b))
			}
			end := n + int(size)
			pair[i], b = b[n:end:end], b[end:]
		}
		if err := visit(pair[0], pair[1]); err != nil {
			return err
		}
	}
	return nil
}

// pairBuffer gathers pairs into bodies of about recordBytes.
type pairBuffer struct {
	body []byte
	emit func(body []byte) error // Must not keep body.
}

func (p *pairBuffer) add(key, value []byte) error {
	if p.body = appendPair(p.body, key, value); len(p.body) < recordBytes {
		return nil
	}
	return p.flush()
}

func (p *pairBuffer) flush() error {
	if len(p.body) == 0 {
		return nil
	}
	body := p.body
	p.body = p.body[:0]
	return p.emit(body)
}
