package disk

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
	badgertable "github.com/dgraph-io/badger/v4/table"
	"google.golang.org/protobuf/proto"

	"github.com/plaitdb/plait/internal/atomicfile"
)

// OpenRemains is for a dir that Open finds damaged, which one bad table file or
// a bad manifest is enough for. It copies the files that can still be used to
// the new directory scratch, and opens that for Salvage.
func OpenRemains(dir, scratch string, o Options) (*DB, error) {
	o.LowMemory, o.remains = false, true
	empty, err := Open(scratch, o)
	if err != nil {
		return nil, err
	}
	source := empty.files.db.Opts().WithDir(dir)
	if err := empty.Close(); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	// All go to level 0, where files may overlap and versions decide.
	var tables pb.ManifestChangeSet
	for _, e := range entries {
		if id, isTable := badgertable.ParseFileID(e.Name()); isTable {
			if err := withTable(source, id, func(*badgertable.Table) {}); err != nil && fromSystem(err) {
				return nil, err
			} else if err != nil {
				continue
			}
			tables.Changes = append(tables.Changes, &pb.ManifestChange{Id: id, Compression: uint32(source.Compression)})
		} else if ext := filepath.Ext(e.Name()); ext != ".mem" && ext != ".vlog" && ext != journalExt {
			continue
		}
		if err := copyFile(filepath.Join(dir, e.Name()), filepath.Join(scratch, e.Name())); err != nil {
			return nil, err
		}
	}
	if err := appendManifest(scratch, &tables); err != nil {
		return nil, err
	}
	return Open(scratch, o)
}

func copyFile(from, to string) error {
	f, err := os.Open(from)
	if err != nil {
		return err
	}
	return errors.Join(atomicfile.Create(to, func(w io.Writer) error {
		_, err := io.Copy(w, f)
		return err
	}), f.Close())
}

// appendManifest adds a record as Badger does: length, checksum, changes.
func appendManifest(dir string, changes *pb.ManifestChangeSet) error {
	body, err := proto.Marshal(changes)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, badger.ManifestFilename)
	b, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	b = binary.BigEndian.AppendUint32(b, uint32(len(body)))
	b = binary.BigEndian.AppendUint32(b, crc32.Checksum(body, castagnoli))
	return atomicfile.Write(path, append(b, body...))
}
