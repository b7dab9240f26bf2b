package api

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/plaitdb/plait/internal/atomicfile"
)

// The API's files in a peer's directory. The token and the port outlive a
// restart, so that scripts and scrapers keep working.
const (
	endpointFile = "api.json"
	stateDir     = "api"
	tokenFile    = stateDir + "/token"
	portFile     = stateDir + "/port"
	lockFile     = stateDir + "/lock"
)

// ErrNotRunning means that no daemon serves the directory or address.
var ErrNotRunning = errors.New("no peer is running")

// Endpoint says how to reach a running peer. It is the content of api.json.
type Endpoint struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// Certificate is the server's own, in PEM, when it serves TLS. A client
	// then accepts that one alone, whatever names it carries.
	Certificate string `json:"certificate,omitzero"`
}

// ReadEndpoint finds the daemon that runs on dir.
func ReadEndpoint(dir string) (Endpoint, error) {
	path := filepath.Join(dir, endpointFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Endpoint{}, fmt.Errorf("%w in %s", ErrNotRunning, dir)
	} else if err != nil {
		return Endpoint{}, err
	}
	// A crash leaves api.json behind, and cp -r carries it along. Its port may
	// then be anyone's, so the token goes there only while the lock is held.
	// With no lock file, this is an api.json brought from another machine.
	held, err := lockHeld(dir)
	if err == nil && !held {
		return Endpoint{}, fmt.Errorf("%w in %s", ErrNotRunning, dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Endpoint{}, err
	}
	var e Endpoint
	if err := json.Unmarshal(data, &e); err != nil {
		return Endpoint{}, fmt.Errorf("%s is damaged, and a restart of the peer rewrites it: %w", path, err)
	}
	return e, nil
}

func lockHeld(dir string) (bool, error) {
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if err != nil {
		return false, err
	}
	return !free, lock.Close()
}

// Forget removes the token and the port that dir remembers, so that a copied
// directory shares neither with its original. The peer must not be running.
func Forget(dir string) error {
	return errors.Join(
		os.RemoveAll(filepath.Join(dir, endpointFile)),
		os.RemoveAll(filepath.Join(dir, stateDir)),
	)
}

// readState returns a remembered value, or "" if there is none to be had.
func readState(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return string(bytes.TrimSpace(data))
}

func writeState(dir, name string, data []byte) error {
	return atomicfile.Write(filepath.Join(dir, name), append(data, '\n'))
}
