package rga

import (
	"encoding/binary"
	"fmt"
	"slices"
	"unicode/utf8"
)

// How a link's parent is written.
const (
	parentStart   = iota // Nothing follows.
	parentOwn            // The distance down to its counter.
	parentForeign        // The distance, then its replica.
)

// Append appends the one encoding of b, without its ID.
func (b *Block[E]) Append(dst []byte) []byte {
	dst = appendMask(appendMask(dst, &b.inserted), &b.removed)
	dst = binary.AppendUvarint(dst, uint64(len(b.links)))
	for _, l := range b.links {
		dst = append(dst, byte(l.offset))
		distance := b.id.at(l.offset).Counter - l.parent.Counter
		switch {
		case l.parent == ID{}:
			dst = append(dst, parentStart)
		case l.parent.Replica == b.id.Replica:
			dst = binary.AppendUvarint(append(dst, parentOwn), distance)
		default:
			dst = l.parent.Replica.append(binary.AppendUvarint(append(dst, parentForeign), distance))
		}
	}
	switch values := any(b.values).(type) {
	case []rune:
		for _, r := range values {
			dst = utf8.AppendRune(dst, r)
		}
	case []string:
		for _, item := range values {
			dst = append(binary.AppendUvarint(dst, uint64(len(item))), item...)
		}
	}
	return dst
}

// ParseBlock reads what [Block.Append] wrote, and refuses any other encoding, an
// empty block, and an element whose counter is not above its parent's.
func ParseBlock[E Element](id BlockID, data []byte) (Block[E], error) {
	d := decoder{data: data}
	b := Block[E]{Shape: d.shape(id)}
	live := b.live()
	switch values := any(&b.values).(type) {
	case *[]rune:
		*values = d.text(live.count())
	case *[]string:
		*values = d.items(&live)
	}
	if err := d.end(); err != nil {
		return Block[E]{}, fmt.Errorf("block %d of replica %x: %w", id.Number, id.Replica.Bytes(), err)
	}
	return b, nil
}

// HoldsValues reports whether an encoded block has a live element, without parsing it all.
func HoldsValues(data []byte) bool {
	d := decoder{data: data}
	live, removed := d.mask(), d.mask()
	live.subtract(&removed)
	return !live.empty()
}

func appendMask(dst []byte, m *mask) []byte {
	count := len(dst)
	dst = append(dst, 0)
	for lo, hi := range m.ranges() {
		dst = append(dst, byte(lo), byte(hi-1))
		dst[count]++
	}
	return dst
}

// decoder reads zeros after its first fault, so callers check once, at the end.
type decoder struct {
	data  []byte
	fault string
}

func (d *decoder) require(ok bool, fault string) bool {
	if !ok && d.fault == "" {
		d.fault, d.data = fault, nil
	}
	return d.fault == ""
}

func (d *decoder) end() error {
	if !d.require(len(d.data) == 0, "bytes after the end") {
		return fmt.Errorf("%s: %w", d.fault, ErrMalformed)
	}
	return nil
}

func (d *decoder) take(n uint64) (b []byte) {
	if d.require(n <= uint64(len(d.data)), "cut short") {
		b, d.data = d.data[:n], d.data[n:]
	}
	return b
}

func (d *decoder) byte() int {
	if b := d.take(1); b != nil {
		return int(b[0])
	}
	return 0
}

func (d *decoder) uvarint() uint64 {
	v, n := binary.Uvarint(d.data)
	if n != 1 && !d.require(n > 1 && d.data[n-1] != 0, "a number is cut short or padded") {
		return 0
	}
	d.data = d.data[n:]
	return v
}

// count reads a number of things that each take at least a byte.
func (d *decoder) count() int {
	if n := d.uvarint(); d.require(n <= uint64(len(d.data)), "cut short") {
		return int(n)
	}
	return 0
}

func (d *decoder) replica() Replica {
	var name [16]byte
	copy(name[:], d.take(16))
	return ReplicaOf(name)
}

func (d *decoder) mask() (m mask) {
	end := -1
	for range d.byte() {
		lo, hi := d.byte(), d.byte()+1
		if !d.require(end < lo && lo < hi, "ranges touch or are out of order") {
			break
		}
		m.add(lo, hi)
		end = hi
	}
	return m
}

func (d *decoder) shape(id BlockID) Shape {
	s := Shape{id: id, inserted: d.mask(), removed: d.mask()}
	d.require(!s.inserted.empty() || !s.removed.empty(), "it is empty")
	d.require(id.Number < endCounter/BlockSize, "its counters are too high")
	d.require(id.Number > 0 || !s.inserted.has(0) && !s.removed.has(0), "a counter is zero")
	last, links := -1, d.count()
	s.links = slices.Grow(s.links, min(links, BlockSize))
	for range links {
		offset := d.byte()
		parent := d.parent(id.at(offset))
		if !d.require(offset > last && s.inserted.has(offset) && parent != s.defaultParent(offset), "a link is out of place") {
			break
		}
		s.links, last = append(s.links, link{offset, parent}), offset
	}
	return s
}

func (d *decoder) parent(child ID) ID {
	kind := d.byte()
	if kind == parentStart {
		return ID{}
	}
	distance := d.uvarint()
	d.require(0 < distance && distance < child.Counter, "a parent is not older than its child")
	parent := ID{child.Counter - distance, child.Replica}
	if kind != parentOwn {
		parent.Replica = d.replica()
		d.require(kind == parentForeign && parent.Replica != child.Replica, "a parent is written wrongly")
	}
	return parent
}

func (d *decoder) text(n int) []rune {
	if !d.require(utf8.Valid(d.data) && utf8.RuneCount(d.data) == n, "its text is not UTF-8 of the right length") {
		return nil
	}
	values := make([]rune, 0, n)
	for _, r := range string(d.data) {
		values = append(values, r)
	}
	d.data = nil
	return values
}

func (d *decoder) items(live *mask) []string {
	values, all := make([]string, live.count()), string(d.data)
	for i := range values {
		n := d.uvarint()
		start := len(all) - len(d.data)
		if !d.require(n <= SmallItemBytes || i == 0 && live.has(0), "a large item does not start its block") {
			break
		}
		values[i] = all[start:][:len(d.take(n))]
	}
	return values
}
