package mesh

import (
	"cmp"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

// An Ed25519 peer ID is this prefix and then the key itself.
const (
	idPrefix = "\x00\x24\x08\x01\x12\x20"
	idBytes  = len(idPrefix) + len(dag.PeerKey{})
)

// PeerID returns the libp2p name of a key.
func PeerID(key dag.PeerKey) peer.ID { return peer.ID(idPrefix + string(key[:])) }

// KeyOf is the inverse of PeerID. It also takes the alias of a copy, which is a
// peer ID and then a replica. For any other kind of ID it returns zeros, which
// are never a member's key.
func KeyOf(id peer.ID) (key dag.PeerKey) {
	if len(id) >= idBytes && strings.HasPrefix(string(id), idPrefix) {
		copy(key[:], id[len(idPrefix):])
	}
	return key
}

// Addrs returns the addresses that this peer tells others, best first.
func (m *Mesh) Addrs() []ma.Multiaddr { return usable(m.host.Addrs()) }

// usable returns the best of the addresses that another peer could dial.
func usable(addrs []ma.Multiaddr) []ma.Multiaddr {
	addrs = slices.DeleteFunc(slices.Clone(addrs), func(a ma.Multiaddr) bool {
		return len(a) == 0 || len(a.Bytes()) > limit.AddrBytes || manet.IsIPUnspecified(a) || manet.IsIP6LinkLocal(a)
	})
	slices.SortFunc(addrs, func(a, b ma.Multiaddr) int { return cmp.Or(rank(a)-rank(b), a.Compare(b)) })
	addrs = slices.CompactFunc(addrs, ma.Multiaddr.Equal)
	return addrs[:min(len(addrs), limit.PeerAddrs)]
}

func rank(a ma.Multiaddr) (r int) {
	for _, worse := range []bool{manet.IsIPLoopback(a), !IsTCP(a), !manet.IsPublicAddr(a), a[0].Code() == ma.P_IP6} {
		if r *= 2; worse {
			r++
		}
	}
	return r
}

// IsTCP reports whether a is a plain TCP address.
func IsTCP(a ma.Multiaddr) bool { return len(a) > 0 && a[len(a)-1].Code() == ma.P_TCP }

// WithoutLoopback returns the addresses that mean something on another machine.
func WithoutLoopback(addrs []ma.Multiaddr) []ma.Multiaddr {
	return slices.DeleteFunc(slices.Clone(addrs), manet.IsIPLoopback)
}

func encodeAddrs(addrs []ma.Multiaddr) [][]byte {
	out := make([][]byte, len(addrs))
	for i, a := range addrs {
		out[i] = a.Bytes()
	}
	return out
}

// decodeAddrs skips what it cannot read, which may be a newer transport's.
func decodeAddrs(encoded [][]byte) (addrs []ma.Multiaddr) {
	for _, b := range encoded[:min(len(encoded), limit.PeerAddrs)] {
		if a, err := ma.NewMultiaddrBytes(b); err == nil {
			addrs = append(addrs, a)
		}
	}
	return addrs
}
