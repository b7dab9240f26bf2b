package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/shlex"
	"github.com/spf13/cobra"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/lines"
	"github.com/plaitdb/plait/node/api"
)

func (a *app) editCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "edit KEY",
		Short: "Edit a text in $EDITOR, merging with what others write meanwhile",
		Long: "Open a text in an editor. Only the words that you change are written, so edits\n" +
			"that arrive meanwhile stay. If the write fails, your file is kept.",
		Example: "peer text edit note\nEDITOR='code --wait' peer text edit note",
	}
	path, txn := pathFlag(cmd), writeFlags(cmd)
	editor := cmd.Flags().String("editor", "", "the `command` to edit with (default: $EDITOR, or else $VISUAL)")
	return a.remote(cmd, func(ctx context.Context, c *api.Client, args []string) error {
		read, err := c.Get(ctx, args[0], crdt.ReadOptions{Type: crdt.TypeText, Path: *path})
		if err != nil && !errors.Is(err, api.ErrNotFound) {
			return err
		}
		before := text(read.Value.Value, read.Encoding)
		file, err := writeDraft(before)
		if err != nil {
			return err
		}
		txn.At = read.Cursor
		err = runEditor(ctx, *editor, file)
		after, readErr := readDraft(file, before)
		if err = cmp.Or(err, readErr); err == nil {
			err = a.saveEdit(ctx, *txn, args[0], *path, splices(before, after))
		}
		if err != nil && !errors.Is(err, api.ErrUnconfirmed) && (after != before || readErr != nil) {
			return fmt.Errorf("%w; your version is kept in %s", err, file)
		}
		return errors.Join(err, os.RemoveAll(filepath.Dir(file)))
	})
}

func (a *app) saveEdit(ctx context.Context, txn api.Txn, key string, path []string, edits []splice) error {
	if len(edits) == 0 {
		a.notef("Nothing was changed.")
		return nil
	}
	for _, s := range edits {
		args := map[string]string{"index": strconv.Itoa(s.index), "count": strconv.Itoa(s.count), "value": s.text}
		txn.Ops = append(txn.Ops, crdt.Op{Key: key, Path: path, Type: crdt.TypeText, Op: "splice", Args: args})
	}
	// Afresh, since the peer may have restarted while the editor was open.
	c, err := api.Dial(a.dir)
	if err != nil {
		return err
	}
	defer c.Close()
	return a.write(ctx, c, txn)
}

// writeDraft uses a private directory, which also holds the editor's swap files.
func writeDraft(text string) (file string, err error) {
	dir, err := os.MkdirTemp("", "peer-edit-")
	if err != nil {
		return "", err
	}
	file = filepath.Join(dir, "text.txt")
	return file, os.WriteFile(file, []byte(text), 0o600)
}

// readDraft undoes the byte-order mark and line endings that an editor added.
func readDraft(file, before string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	var r io.Reader = f
	if !strings.HasPrefix(before, "\ufeff") {
		r = lines.Decode(f)
	}
	data, err := io.ReadAll(r)
	if err == nil && !utf8.Valid(data) {
		err = errors.New("the editor did not save the text as UTF-8")
	}
	if !strings.Contains(before, "\r") {
		return strings.ReplaceAll(string(data), "\r\n", "\n"), err
	}
	return string(data), err
}

func runEditor(ctx context.Context, editor, file string) error {
	fallback := "vi"
	if runtime.GOOS == "windows" {
		fallback = "notepad"
	}
	editor = cmp.Or(editor, os.Getenv("EDITOR"), os.Getenv("VISUAL"), fallback)
	words, err := shlex.Split(filepath.ToSlash(editor))
	if err != nil || len(words) == 0 {
		return fmt.Errorf("the editor %q is not a command: check the quotes in $EDITOR", editor)
	}
	// Ctrl-C reaches both processes, and is meant for the editor.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	cmd := exec.CommandContext(ctx, words[0], append(words[1:], file)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("the editor %q failed (%w), so nothing was written; $EDITOR chooses another", editor, err)
	}
	return nil
}
