package node_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node"
)

// testdata holds a peer's directory, its backup and its values, for each format
// ever released. Those files are a promise: add to them, and never rewrite them.
var writeSample = flag.Bool("write-sample", false, "add this build's formats to testdata")

var sampleOps = []string{
	`{"key":"register","type":"register","op":"set","value":"teal"}`,
	`{"key":"binary","type":"register","op":"set","value":"AP8=","encoding":"base64"}`,
	`{"key":"lease","type":"register","op":"set","value":"up","ttl":"1000000h"}`,
	`{"key":"expired","type":"register","op":"set","value":"gone","ttl":"1us"}`,
	`{"key":"mvregister","type":"mvregister","op":"set","value":"one"}`,
	`{"key":"max","type":"max","op":"set","order":2.5,"value":"high"}`,
	`{"key":"min","type":"min","op":"set","order":-7}`,
	`{"key":"counter","type":"counter","op":"add","value":-3}`,
	`{"key":"gcounter","type":"gcounter","op":"add","value":4}`,
	`{"key":"set","type":"set","op":"add","value":"kept"}`,
	`{"key":"set","type":"set","op":"add","value":"removed"}`,
	`{"key":"set","type":"set","op":"remove","value":"removed"}`,
	`{"key":"rwset","type":"rwset","op":"add","value":"a"}`,
	`{"key":"gset","type":"gset","op":"add","value":"b"}`,
	`{"key":"flag","type":"flag","op":"enable"}`,
	`{"key":"rwflag","type":"rwflag","op":"disable"}`,
	`{"key":"vector","type":"vector","op":"tick"}`,
	`{"key":"list","type":"list","op":"append","value":"last"}`,
	`{"key":"list","type":"list","op":"insert","index":0,"value":"first"}`,
	`{"key":"text","type":"text","op":"splice","index":0,"count":0,"value":"héllo, wörld"}`,
	`{"key":"text","type":"text","op":"splice","index":5,"count":2,"value":" 🧵 "}`,
	`{"key":"map","path":["a","b"],"type":"counter","op":"add","value":1}`,
	`{"key":"deleted","type":"counter","op":"add","value":1}`,
	`{"key":"deleted","op":"delete"}`,
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openAlone listens on loopback, and has nobody to dial.
func openAlone(t *testing.T, dir string, history int64) *node.Node {
	t.Helper()
	n, err := node.Open(t.Context(), node.Config{Dir: dir, History: history, NoMDNS: true, LowMemory: true, Listen: []string{"/ip4/127.0.0.1/tcp/0"}})
	succeed(t, err)
	t.Cleanup(func() { succeed(t, n.Close()) })
	return n
}

func applySampleOps(t *testing.T, n *node.Node) {
	for _, line := range sampleOps {
		var op crdt.Op
		succeed(t, json.Unmarshal([]byte(line), &op))
		succeed(t, n.Store().Update(t.Context(), func(tx *crdtstore.Tx) error { return tx.Do(op) }))
	}
}

func describePeer(t *testing.T, n *node.Node) string {
	s := n.Status()
	b := fmt.Appendf(nil, "store %s\n%s %s\ndigest %s\nheads %s\ncommands %d\n", s.Store, s.Role, s.Peer, s.Digest, s.Heads, s.Size.Commands)
	succeed(t, n.Store().View(func(v *crdtstore.View) error {
		for value, err := range v.Export("") {
			if err != nil {
				return err
			}
			b = append(value.AppendJSON(b), '\n')
		}
		return nil
	}))
	return string(b)
}

func addSample(t *testing.T) {
	name, dir := fmt.Sprintf("testdata/format%d-%d", crdtstore.DiskFormat, crdtstore.BackupFormat), t.TempDir()
	n := openAlone(t, dir, 0)
	applySampleOps(t, n)
	succeed(t, n.Close())
	n = openAlone(t, dir, 8000) // A second replica, and a base.
	applySampleOps(t, n)
	succeed(t, n.Store().Prune(t.Context()))
	var backup, archive bytes.Buffer
	values := describePeer(t, n)
	z := zip.NewWriter(&archive)
	succeed(t, errors.Join(n.Backup(&backup), n.Close(), z.AddFS(os.DirFS(dir)), z.Close(), os.MkdirAll("testdata", 0o755)))
	for extension, content := range map[string][]byte{".txt": []byte(values), ".backup": backup.Bytes(), ".zip": archive.Bytes()} {
		f, err := os.OpenFile(name+extension, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		succeed(t, err)
		_, err = f.Write(content)
		succeed(t, errors.Join(err, f.Close()))
	}
}

func unzipSample(t *testing.T, name, dir string) {
	archive, err := zip.OpenReader(name + ".zip")
	succeed(t, err)
	succeed(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
}

func restoreSample(t *testing.T, name, dir string) {
	backup, err := os.ReadFile(name + ".backup")
	succeed(t, err)
	succeed(t, node.Restore(dir, bytes.NewReader(backup)))
}

func TestEveryReleasedFormatOpens(t *testing.T) {
	if *writeSample {
		addSample(t)
	}
	samples, _ := filepath.Glob("testdata/format*.txt")
	if len(samples) == 0 {
		t.Fatal("testdata has no sample")
	}
	for _, sample := range samples {
		want, err := os.ReadFile(sample)
		succeed(t, err)
		for form, unpack := range map[string]func(*testing.T, string, string){"directory": unzipSample, "backup": restoreSample} {
			t.Run(filepath.Base(sample)+"/"+form, func(t *testing.T) {
				dir := t.TempDir()
				unpack(t, strings.TrimSuffix(sample, ".txt"), dir)
				n := openAlone(t, dir, 0)
				if got := describePeer(t, n); got != string(want) {
					t.Errorf("the peer holds\n%s\nwant\n%s", got, want)
				}
				applySampleOps(t, n)
				if report, err := n.Verify(t.Context(), nil); err != nil || len(report.Problems) > 0 {
					t.Errorf("verify gave %+v and %v", report, err)
				}
			})
		}
	}
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	for file, content := range map[string]string{"data/FORMAT": "plait store format 2\n", "members": `{"format": 2}`} {
		dir := t.TempDir()
		unzipSample(t, "testdata/format1-1", dir)
		succeed(t, os.WriteFile(filepath.Join(dir, file), []byte(content), 0o600))
		before := filesIn(t, dir)
		_, openErr := node.Open(t.Context(), node.Config{Dir: dir, NoMDNS: true, Listen: []string{"/ip4/127.0.0.1/tcp/0"}})
		_, verifyErr := node.VerifyDir(t.Context(), dir, nil)
		_, repairErr := node.Repair(t.Context(), dir)
		for _, err := range []error{openErr, verifyErr, repairErr} {
			if !errors.Is(err, crdtstore.ErrFormat) || !strings.Contains(err.Error(), "format 2, and this build reads up to 1") {
				t.Errorf("%s: got %v, want a refusal by name", file, err)
			}
		}
		if !maps.Equal(before, filesIn(t, dir)) {
			t.Errorf("%s: the directory was changed", file)
		}
	}
}

func TestRestoreRefusesADirectoryWithAStore(t *testing.T) {
	dir := t.TempDir()
	restoreSample(t, "testdata/format1-1", dir)
	if err := node.Restore(dir, strings.NewReader("")); !errors.Is(err, crdtstore.ErrNotEmpty) {
		t.Errorf("got %v, want ErrNotEmpty", err)
	}
}

func filesIn(t *testing.T, dir string) map[string]string {
	files, root := map[string]string{}, os.DirFS(dir)
	succeed(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(root, path)
		files[path] = string(content)
		return err
	}))
	return files
}
