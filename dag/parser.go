package dag

import "encoding/binary"

// parser consumes bytes. After a failure it yields zeros, so a caller checks
// failed once, at the end.
type parser struct {
	rest   []byte
	failed bool
}

func (p *parser) fail() { p.rest, p.failed = nil, true }

// done reports whether all the input was consumed, and no more.
func (p *parser) done() bool { return !p.failed && len(p.rest) == 0 }

// take returns the next n bytes, which it shares with the input.
func (p *parser) take(n int) []byte {
	if n < 0 || n > len(p.rest) {
		p.fail()
		return nil
	}
	b := p.rest[:n:n]
	p.rest = p.rest[n:]
	return b
}

func (p *parser) fill(dst []byte) { copy(dst, p.take(len(dst))) }

func (p *parser) uvarint() uint64 {
	v, n := binary.Uvarint(p.rest)
	if n <= 0 {
		p.fail()
		return 0
	}
	p.rest = p.rest[n:]
	return v
}

func (p *parser) varint() int64 {
	u := p.uvarint()
	return int64(u>>1) ^ -int64(u&1)
}

// upTo reads a number that must not exceed most.
func (p *parser) upTo(most int) int {
	v := p.uvarint()
	if v > uint64(most) {
		p.fail()
		return 0
	}
	return int(v)
}

// sized reads a length and that many bytes.
func (p *parser) sized() []byte { return p.take(p.upTo(len(p.rest))) }

func appendSized(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

func (p *parser) address() (a Address) {
	if a.MaxCut = p.uvarint(); a.MaxCut != 0 {
		p.fill(a.Replica[:])
		p.fill(a.ID[:])
	}
	return a
}

func appendAddress(dst []byte, a Address) []byte {
	dst = binary.AppendUvarint(dst, a.MaxCut)
	if a.MaxCut == 0 {
		return dst
	}
	return append(append(dst, a.Replica[:]...), a.ID[:]...)
}
