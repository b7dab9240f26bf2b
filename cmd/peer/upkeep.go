package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/internal/atomicfile"
	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/node/api"
)

// transferred is the result of a backup or a restore.
type transferred struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

func (t *transferred) Write(p []byte) (int, error) {
	t.Bytes += int64(len(p))
	return len(p), nil
}

func (a *app) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the running peer to one file",
		Long: "Save one consistent state of the running peer to a file, or with - to standard\n" +
			"output. It holds the peer's secret key, so only its owner can read the file.",
		Example: "peer backup plait.backup\npeer backup - | gzip > plait.backup.gz",
	}
	return a.remote(cmd, func(ctx context.Context, c *api.Client, args []string) error {
		ctx, stop := interruptible(ctx)
		defer stop()
		done := transferred{File: args[0]}
		save := func(w io.Writer) error {
			bar := a.progress("backing up", -1, true)
			defer bar.Close()
			return c.Backup(ctx, io.MultiWriter(w, bar, &done))
		}
		if done.File == "-" {
			if a.terminal {
				return usagef(cmd, "a backup is not for a terminal: name a file, or add a pipe")
			}
			return save(a.stdout)
		}
		// The file is replaced by a rename, which must not hit a device or a link.
		if info, err := os.Lstat(done.File); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a regular file: name one, or - for standard output", done.File)
		}
		if err := atomicfile.Create(done.File, save); err != nil {
			return fmt.Errorf("cannot back up to %s: %w", done.File, err)
		}
		return a.result(done, func() { a.notef("Saved %s to %s.", size(done.Bytes), done.File) })
	})
}

func (a *app) restoreCommand() *cobra.Command {
	return local(&cobra.Command{
		Use:   "restore FILE",
		Short: "Make an empty directory the peer in a backup",
		Long: "Make an empty directory the peer in a backup, or with - in standard input.\n" +
			"Once it runs, it gets what it has missed from the other members.",
		Example: "peer restore plait.backup --dir /var/lib/plait",
	}, func(_ context.Context, args []string) error {
		r, total, err := a.input(args[0])
		if err != nil {
			return err
		}
		defer r.Close()
		done, bar := transferred{File: args[0]}, a.progress("restoring", total, true)
		err = node.Restore(a.dir, io.TeeReader(r, io.MultiWriter(bar, &done)))
		_ = bar.Close()
		if err != nil {
			return err
		}
		return a.result(done, func() { a.notef("Restored. Start it with `%s`.", a.command("run")) })
	})
}

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check everything on disk, and optionally repair it",
		Long: "Check the files' checksums, each command's hash, signature and place in the\n" +
			"graph, and the values against the digest. The peer may be running or stopped.",
		Example: "peer verify\npeer verify --repair",
	}
	repair := cmd.Flags().Bool("repair", false, "rebuild a stopped peer that is damaged from what can still be read")
	return local(cmd, func(ctx context.Context, _ []string) error {
		ctx, stop := interruptible(ctx)
		defer stop()
		if _, err := api.ReadEndpoint(a.dir); err == nil && *repair {
			return fmt.Errorf("a peer is running in %s: stop it before a repair", a.dir)
		}
		report, err := a.verify(ctx)
		switch {
		case err != nil:
			return err
		case len(report.Problems) == 0:
			return a.result(report, func() {
				a.println(fmt.Sprintf("Healthy: %s and %s checked, digest %.12s.", count(report.Commands, "command"), count(report.Rows, "row"), report.Digest))
			})
		case *repair:
			a.notef("Damaged: %s", strings.Join(report.Problems, "\nDamaged: "))
			return a.repair(ctx)
		}
		return errors.Join(a.result(report, func() {
			for _, p := range report.Problems {
				a.println("Damaged: " + escape(p, ""))
			}
		}), fmt.Errorf("the store is damaged: stop the peer and run `%s`", a.command("verify --repair")))
	})
}

func (a *app) verify(ctx context.Context) (crdtstore.Report, error) {
	bar := a.progress("verifying", 1, false)
	defer bar.Close()
	progress := func(done, total int64) {
		bar.ChangeMax64(total + 1) // A full bar would end itself.
		_ = bar.Set64(done)
	}
	c, err := api.Dial(a.dir)
	if errors.Is(err, api.ErrNotRunning) {
		return node.VerifyDir(ctx, a.dir, progress)
	} else if err != nil {
		return crdtstore.Report{}, err
	}
	defer c.Close()
	return c.Verify(ctx, progress)
}

func (a *app) repair(ctx context.Context) error {
	bar := a.progress("repairing", -1, false)
	_ = bar.RenderBlank()
	repaired, err := node.Repair(ctx, a.dir)
	_ = bar.Close()
	if err != nil {
		return err
	}
	return a.result(repaired, func() {
		outcome := "No value was lost."
		if !repaired.Complete {
			outcome = "Some were lost; what other members hold comes back once the peer runs."
		}
		a.println(fmt.Sprintf("Repaired from %s and %s. %s", count(repaired.Rows, "row"), count(repaired.Commands, "command"), outcome))
		a.println("The damaged files are kept in " + escape(repaired.Kept, "") + ".")
	})
}

func (a *app) reidentifyCommand() *cobra.Command {
	var ticket ticketFlags
	cmd := &cobra.Command{
		Use:   "reidentify",
		Short: "Give a copied directory its own identity",
		Long: "Give a stopped peer a new key, keeping its data and the writes that it has not\n" +
			"passed on. An admin's copy admits itself; any other needs a ticket.",
		Example: "peer reidentify --dir ./copy --join-file ticket.txt",
	}
	ticket.register(cmd)
	return local(cmd, func(context.Context, []string) error {
		text, err := ticket.read(a, cmd)
		if err != nil {
			return err
		}
		id, err := node.NewIdentity(a.dir, text)
		if err != nil {
			return classifyLocal(err)
		}
		if err := api.Forget(a.dir); err != nil {
			return err
		}
		return a.result(struct {
			Peer string `json:"peer"`
		}{id.String()}, func() { a.println(id.String()) })
	})
}
