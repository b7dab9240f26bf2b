package riblt_test

import (
	"crypto/sha256"
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/plaitdb/plait/reconcile/riblt"
)

type digest [sha256.Size]byte

// split cuts a document into chunks. The manifest keeps the order and the
// repeats, which a set cannot.
func split(document []byte) (manifest []digest, chunks map[digest][]byte) {
	chunks = map[digest][]byte{}
	for chunk := range slices.Chunk(document, 8) {
		d := sha256.Sum256(chunk)
		manifest, chunks[d] = append(manifest, d), chunk
	}
	return manifest, chunks
}

// Large values stay out of the cells: peers reconcile the digests of chunks,
// then fetch only the chunks that are missing.
func Example_chunks() {
	codec, err := riblt.NewArrayCodec[digest](key)
	check(err)
	document := []byte("verse 1 chorus  verse 2 chorus  ending  ")
	manifest, theirs := split(document)
	_, ours := split([]byte("verse 1 chorus  a draft chorus  "))

	missing, unused := difference(codec, slices.Collect(maps.Keys(theirs)), slices.Collect(maps.Keys(ours)))

	fetched := 0
	for _, d := range missing {
		chunk := theirs[d] // Over a network, this is a request.
		if sha256.Sum256(chunk) != d {
			log.Fatalf("chunk %x is corrupt", d)
		}
		ours[d] = chunk
		fetched += len(chunk)
	}
	var rebuilt []byte
	for _, d := range manifest {
		rebuilt = append(rebuilt, ours[d]...)
	}
	fmt.Printf("%d chunks missing, %d unused\n", len(missing), len(unused))
	fmt.Printf("fetched %d of %d bytes\n", fetched, len(rebuilt))
	fmt.Println("verified:", sha256.Sum256(rebuilt) == sha256.Sum256(document))
	// Output:
	// 2 chunks missing, 1 unused
	// fetched 16 of 40 bytes
	// verified: true
}
