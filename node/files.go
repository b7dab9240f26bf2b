package node

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/libp2p/go-libp2p/core/crypto"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/internal/atomicfile"
	"github.com/plaitdb/plait/node/mesh"
)

// A directory holds a store from the moment that it has a members file, so that
// is written after the identity, before the data, and removed last.
const (
	identityFile  = "identity"
	membersFile   = "members"
	addressesFile = "addresses"
	lockFile      = "lock"

	// A restore writes this first, and ends by making it the members file.
	restoringFile = "plait-restoring" // No file of a user's would be taken for it.
)

func dataDir(dir string) string { return filepath.Join(dir, "data") }

func holdsStore(dir string) bool {
	return exists(filepath.Join(dir, membersFile)) || exists(dataDir(dir))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// lockDir creates dir if need be, and keeps other processes out of it.
func lockDir(dir string) (*flock.Flock, error) {
	lock, locked := flock.New(filepath.Join(dir, lockFile), flock.SetPermissions(0o600)), false
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		locked, err = lock.TryLock()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the directory: %w; choose one that this user may write with --dir", err)
	} else if !locked {
		return nil, failure(ErrLocked, "another peer is already running on %s; stop it, or choose another directory with --dir", dir)
	}
	return lock, nil
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged (%w); copy it from a backup, or join again in an empty directory", path, cause)
}

// Identity returns the key of the peer in dir, and makes one if there is none.
// It is for building a Config.Host.
func Identity(dir string) (crypto.PrivKey, error) {
	lock, err := lockDir(dir)
	if err != nil {
		return nil, err
	}
	key, err := ensureIdentity(dir, nil)
	if err = errors.Join(err, lock.Unlock()); err != nil {
		return nil, err
	}
	return crypto.UnmarshalEd25519PrivateKey(key)
}

// ensureIdentity returns dir's key. If there is none it saves key, or a new one.
func ensureIdentity(dir string, key ed25519.PrivateKey) (ed25519.PrivateKey, error) {
	if err := refuseHalfRestored(dir); err != nil {
		return nil, err
	}
	if exists(filepath.Join(dir, identityFile)) || holdsStore(dir) {
		return readIdentity(dir)
	}
	if key == nil {
		key = newKey()
	}
	return key, atomicfile.Write(filepath.Join(dir, identityFile), encodeIdentity(key))
}

func newKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil) // The system's generator does not fail.
	return key
}

func readIdentity(dir string) (ed25519.PrivateKey, error) {
	path := filepath.Join(dir, identityFile)
	b, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the peer's identity: %w; run as the directory's owner, or restore a backup", err)
	}
	key, err := parseIdentity(b)
	if err != nil {
		return nil, damaged(path, err)
	}
	return key, nil
}

// encodeIdentity writes libp2p's form of a key. The public half in it serves as a checksum.
func encodeIdentity(key ed25519.PrivateKey) []byte {
	return append([]byte(identityPrefix), key...)
}

const identityPrefix = "\x08\x01\x12\x40"

func parseIdentity(b []byte) (ed25519.PrivateKey, error) {
	if len(b) == len(identityPrefix)+ed25519.PrivateKeySize {
		key := ed25519.NewKeyFromSeed(b[len(identityPrefix):][:ed25519.SeedSize])
		if string(encodeIdentity(key)) == string(b) {
			return key, nil
		}
	}
	return nil, errors.New("it does not hold a key")
}

// filesFormat is the layout of the members and addresses files.
const filesFormat = 1

// parseVersioned decodes a file once it knows that it may.
func parseVersioned(name string, b []byte, v any) error {
	var head struct{ Format int }
	if err := json.Unmarshal(b, &head); err != nil {
		return err
	}
	if head.Format > filesFormat {
		return fmt.Errorf("%w: the %s file is format %d, and this build reads up to %d; use a newer build",
			crdtstore.ErrFormat, name, head.Format, filesFormat)
	}
	return json.Unmarshal(b, v)
}

// addresses is the addresses file. Losing it loses nothing but time.
type addresses struct {
	Format int          `json:"format"`
	Listen []string     `json:"listen,omitempty"`
	Peers  []mesh.Entry `json:"peers,omitempty"`
}

func readAddresses(dir string) (a addresses, err error) {
	b, err := os.ReadFile(filepath.Join(dir, addressesFile))
	if errors.Is(err, fs.ErrNotExist) {
		return a, nil
	} else if err == nil {
		err = parseVersioned(addressesFile, b, &a)
	}
	if err != nil {
		return addresses{}, err
	}
	return a, nil
}

func (a addresses) encode() ([]byte, error) {
	a.Format = filesFormat
	return json.MarshalIndent(a, "", "\t")
}

func (a addresses) save(dir string) error {
	b, err := a.encode()
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, addressesFile), b)
}

// files returns all that a backup needs besides the data. Take the data's
// snapshot first, so that these members include the author of every command.
func (n *Node) files() ([]crdtstore.File, error) {
	members, err := n.dir.state.Load().encode()
	if err != nil {
		return nil, err
	}
	addrs, err := n.addresses().encode()
	if err != nil {
		return nil, err
	}
	return []crdtstore.File{
		{Name: identityFile, Data: encodeIdentity(n.dir.key)},
		{Name: addressesFile, Data: addrs},
		{Name: membersFile, Data: members},
	}, nil
}

// restoreFiles is the inverse of files. It writes nothing unless all are sound.
func restoreFiles(dir string, files []crdtstore.File) error {
	content := map[string][]byte{}
	for _, f := range files {
		content[f.Name] = f.Data
	}
	_, badKey := parseIdentity(content[identityFile])
	_, badMembers := parseMembership(content[membersFile])
	if err := errors.Join(badKey, badMembers); err != nil {
		return fmt.Errorf("the backup's identity or members cannot be used: %w", err)
	}
	content[restoringFile] = content[membersFile]
	for _, name := range []string{identityFile, addressesFile, restoringFile} {
		if data, ok := content[name]; ok {
			if err := atomicfile.Write(filepath.Join(dir, name), data); err != nil {
				return err
			}
		}
	}
	return atomicfile.Rename(filepath.Join(dir, restoringFile), filepath.Join(dir, membersFile))
}
