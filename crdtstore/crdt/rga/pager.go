package rga

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/plaitdb/plait/internal/table"
)

// The first byte of an entry's key.
const (
	nodeEntry      = 'n' // Then the node's number.
	directoryEntry = 'd' // Then the block.
	waitingEntry   = 'w' // Then the missing parent, and the first ID of the run.
)

const rootNumber = 1

// pager holds the nodes and directories of an index. In memory it holds them all;
// over a table it loads them on first use, and writes the changed ones on Flush.
type pager struct {
	memory bool
	table  table.Writer

	root       *node
	lastNumber uint64
	since      uint64 // The time of the last Rebuild.

	nodes            map[uint64]*node
	directories      map[BlockID]*directory
	recent           *directory // Most edits are in the same block as the last.
	dirtyNodes       []*node
	dirtyDirectories []*directory
	scratch          [1 + 2*KeyBytes]byte
}

// failure carries a read error out of the tree code, whose every step may load a
// node, to the exported method that began the work.
type failure struct{ err error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func damaged(node uint64, fault string) failure {
	return failure{fmt.Errorf("index node %d %s: %w", node, fault, ErrMalformed)}
}

func catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case failure:
		*err = p.err
	default:
		panic(p)
	}
}

func (p *pager) start(t table.Writer) {
	p.table = t
	p.root, p.lastNumber = &node{number: rootNumber}, rootNumber
	p.nodes = map[uint64]*node{rootNumber: p.root}
	p.directories = map[BlockID]*directory{}
}

// key returns the start of a key, in a buffer that the next call reuses.
func (p *pager) key(kind byte) []byte {
	return append(p.scratch[:0], kind)
}

func (p *pager) nodeKey(number uint64) []byte {
	return binary.AppendUvarint(p.key(nodeEntry), number)
}

func (p *pager) loadRoot() error {
	data, err := p.table.Get(p.nodeKey(rootNumber))
	if data == nil || err != nil {
		return err
	}
	d := decoder{data: data}
	p.lastNumber, p.since = d.uvarint(), d.uvarint()
	d.node(p.root)
	return d.end()
}

func (p *pager) node(number uint64) *node {
	if n := p.nodes[number]; n != nil {
		return n
	}
	data, err := p.table.Get(p.nodeKey(number))
	check(err)
	n, d := &node{number: number}, decoder{data: data}
	if d.node(n); d.end() != nil {
		panic(damaged(number, "is missing or unreadable"))
	}
	p.nodes[number] = n
	return n
}

func (p *pager) newNode(up *node) *node {
	p.lastNumber++
	n := &node{number: p.lastNumber, parent: up.number, up: up}
	p.nodes[n.number] = n
	p.touch(n)
	return n
}

// directory returns a block's directory, which is empty if the block is unknown.
func (p *pager) directory(id BlockID) *directory {
	if p.recent != nil && p.recent.id == id {
		return p.recent
	}
	dir := p.directories[id]
	if dir == nil {
		data, err := p.table.Get(id.AppendKey(p.key(directoryEntry)))
		check(err)
		dir = &directory{id: id}
		if data != nil {
			d := decoder{data: data}
			d.directory(dir)
			check(d.end())
		}
		p.directories[id] = dir
	}
	p.recent = dir
	return dir
}

func (p *pager) touch(n *node) {
	if !n.dirty && !p.memory {
		n.dirty, p.dirtyNodes = true, append(p.dirtyNodes, n)
	}
}

func (p *pager) touchDirectory(d *directory) {
	if !d.dirty && !p.memory {
		d.dirty, p.dirtyDirectories = true, append(p.dirtyDirectories, d)
	}
}

// Flush writes what has changed to the table.
func (p *pager) Flush() {
	var buffer [1024]byte
	for _, n := range p.dirtyNodes {
		data := buffer[:0]
		if n == p.root {
			data = binary.AppendUvarint(binary.AppendUvarint(data, p.lastNumber), p.since)
		}
		p.table.Set(p.nodeKey(n.number), slices.Clone(n.append(data)))
		n.dirty = false
	}
	for _, d := range p.dirtyDirectories {
		p.table.Set(d.id.AppendKey(p.key(directoryEntry)), slices.Clone(d.append(buffer[:0])))
		d.dirty = false
	}
	p.dirtyNodes, p.dirtyDirectories = p.dirtyNodes[:0], p.dirtyDirectories[:0]
}
