package riblt_test

import (
	"encoding/binary"
	"fmt"
	"log"
	"slices"
	"unicode/utf8"

	"github.com/plaitdb/plait/reconcile/riblt"
)

const slotBytes = 256

// pack puts each text behind its length, which tells it from the padding.
func pack(texts ...string) (slots [][]byte) {
	for _, text := range texts {
		if len(text) > slotBytes-2 || !utf8.ValidString(text) {
			log.Fatalf("%q is not UTF-8 of at most %d bytes", text, slotBytes-2)
		}
		slot := make([]byte, slotBytes)
		binary.BigEndian.PutUint16(slot, uint16(len(text)))
		copy(slot[2:], text)
		slots = append(slots, slot)
	}
	return slots
}

// unpack checks each slot, because a peer chose its bytes.
func unpack(slots [][]byte) (texts []string) {
	for _, slot := range slots {
		end := 2 + int(binary.BigEndian.Uint16(slot))
		if end > slotBytes || !utf8.Valid(slot[2:end]) {
			log.Fatalf("slot %x holds no text", slot)
		}
		texts = append(texts, string(slot[2:end]))
	}
	slices.Sort(texts)
	return texts
}

// Text of bounded length travels inside the cells, in slots of one width.
func Example_boundedText() {
	codec, err := riblt.NewBytesCodec(slotBytes, key)
	check(err)

	add, remove := difference(codec,
		pack("Water the ferns", "Meet at the café at ten", "Return the ladder"),
		pack("Water the ferns", "Meet at the café at nine"))

	fmt.Printf("add %q\nremove %q\n", unpack(add), unpack(remove))
	// Output:
	// add ["Meet at the café at ten" "Return the ladder"]
	// remove ["Meet at the café at nine"]
}
