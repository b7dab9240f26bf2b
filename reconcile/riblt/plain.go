package riblt

import (
	"encoding/binary"
	"unsafe"
)

// plainCodec marks a codec whose symbols hold no pointers, are at most 64
// bytes, and combine by XOR of their memory. The method takes a T
// so that a codec which embeds one for another type is not marked.
type plainCodec[T any] interface{ plain(T) }

// bytesOf views a plain symbol as bytes. Go cannot slice an array whose length
// depends on a type parameter.
func bytesOf[T any](v *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v))
}

// xorPlain XORs one plain symbol into another. The size is a constant in each
// instantiation, so this compiles to straight-line code, which a loop does not.
func xorPlain[T any](dst, src *T) {
	d, s, size := unsafe.Pointer(dst), unsafe.Pointer(src), unsafe.Sizeof(*dst)
	if size >= 8 {
		xorWord(d, s, 0)
	}
	if size >= 16 {
		xorWord(d, s, 8)
	}
	if size >= 24 {
		xorWord(d, s, 16)
	}
	if size >= 32 {
		xorWord(d, s, 24)
	}
	if size >= 40 {
		xorWord(d, s, 32)
	}
	if size >= 48 {
		xorWord(d, s, 40)
	}
	if size >= 56 {
		xorWord(d, s, 48)
	}
	if size >= 64 {
		xorWord(d, s, 56)
	}
	for i := size &^ 7; i < size; i++ {
		*(*byte)(unsafe.Add(d, i)) ^= *(*byte)(unsafe.Add(s, i))
	}
}

// xorWord goes through bytes, because an array of them need not be aligned.
func xorWord(dst, src unsafe.Pointer, at int) {
	d, s := (*[8]byte)(unsafe.Add(dst, at))[:], (*[8]byte)(unsafe.Add(src, at))[:]
	binary.LittleEndian.PutUint64(d, binary.LittleEndian.Uint64(d)^binary.LittleEndian.Uint64(s))
}
