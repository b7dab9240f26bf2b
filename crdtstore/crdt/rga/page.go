package rga

import (
	"encoding/binary"
	"slices"
)

// A node is written as its parent's number, its number of spans and of children,
// and then those. An ID is its counter's distance from the ID before it, and its
// replica's place among those of the node, spelled out at first use.
type idCoder struct {
	counter  uint64
	replicas [fanout]Replica
	known    int
}

func (c *idCoder) append(dst []byte, id *ID) []byte {
	dst = binary.AppendUvarint(dst, zigzag(id.Counter-c.counter))
	c.counter = id.Counter
	if i := slices.Index(c.replicas[:c.known], id.Replica); i >= 0 {
		return append(dst, byte(i))
	}
	c.replicas[c.known] = id.Replica
	c.known++
	return id.Replica.append(append(dst, byte(c.known-1)))
}

func (c *idCoder) read(d *decoder) ID {
	c.counter += unzigzag(d.uvarint())
	i := d.byte()
	if !d.require(i <= c.known && i < fanout, "a replica is unknown") {
		return ID{}
	}
	if i == c.known {
		c.replicas[i] = d.replica()
		c.known++
	}
	return ID{c.counter, c.replicas[i]}
}

func zigzag(v uint64) uint64   { return v<<1 ^ uint64(int64(v)>>63) }
func unzigzag(v uint64) uint64 { return v>>1 ^ -(v & 1) }

func (n *node) append(dst []byte) []byte {
	dst = append(binary.AppendUvarint(dst, n.parent), byte(len(n.spans)), byte(len(n.children)))
	var ids idCoder
	for i := range n.spans {
		s := &n.spans[i]
		dst = append(ids.append(dst, &s.first), byte(s.n-1))
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, s.born), s.died)
	}
	for i := range n.children {
		c := &n.children[i]
		dst = binary.AppendUvarint(ids.append(dst, &c.least), c.number)
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(c.live)), c.newest)
	}
	return dst
}

func (d *decoder) node(n *node) {
	n.parent = d.uvarint()
	var ids idCoder
	if spans, children := d.byte(), d.byte(); children > 0 {
		n.children = make([]child, children, children+1)
	} else {
		n.spans = make([]span, spans, spans+3) // Room for one edit.
	}
	for i := range n.spans {
		s := &n.spans[i]
		s.first, s.n, s.born, s.died = ids.read(d), d.byte()+1, d.uvarint(), d.uvarint()
	}
	for i := range n.children {
		c := &n.children[i]
		c.least, c.number, c.live, c.newest = ids.read(d), d.uvarint(), int(d.uvarint()), d.uvarint()
	}
}

func (dir *directory) append(dst []byte) []byte {
	dst = appendMask(appendMask(dst, &dir.doomed), &dir.awaited)
	for i := range dir.homes {
		h := &dir.homes[i]
		dst = binary.AppendUvarint(appendMask(dst, &h.offsets), h.number)
	}
	return dst
}

func (d *decoder) directory(dir *directory) {
	dir.doomed, dir.awaited = d.mask(), d.mask()
	for len(d.data) > 0 {
		dir.homes = append(dir.homes, home{offsets: d.mask(), number: d.uvarint()})
	}
}
