package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/internal/lines"
	"github.com/plaitdb/plait/node/api"
)

func confirmFlags(cmd *cobra.Command, c *api.Confirm) {
	countFlag(cmd, &c.Replicas, "replicas", 0, "wait until `N` other writers or admins have the write on disk")
	durationFlag(cmd, &c.Timeout, "timeout", api.DefaultReplicasTimeout, "how long to wait for --replicas")
}

// writeFlags returns the transaction that the flags of every write fill in.
func writeFlags(cmd *cobra.Command) *api.Txn {
	t := new(api.Txn)
	cmd.Flags().StringVar(&t.IdempotencyKey, "idempotency-key", "", "apply the write once, however often it is sent to this peer with this `name` within a day")
	confirmFlags(cmd, &t.Confirm)
	return t
}

func atFlag(cmd *cobra.Command, t *api.Txn) {
	cmd.Flags().StringVar(&t.At, "at", "", "take positions as they were at the read that returned this `cursor`")
}

// opCommand completes a command that sends one operation, to the key in its first argument.
func (a *app) opCommand(cmd *cobra.Command, t *api.Txn, build func(args []string) (crdt.Op, error)) *cobra.Command {
	path := pathFlag(cmd)
	a.remote(cmd, func(ctx context.Context, c *api.Client, _ []string) error { return a.write(ctx, c, *t) })
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		op, err := build(args[1:])
		if err != nil {
			return err
		}
		op.Key, op.Path = args[0], *path
		t.Ops = []crdt.Op{op}
		if err = op.Check(); errors.Is(err, crdt.ErrInvalid) {
			return usagef(cmd, "%v", err)
		}
		return err
	}
	return cmd
}

func (a *app) write(ctx context.Context, c *api.Client, t api.Txn) error {
	receipt, err := c.Txn(ctx, t)
	if p, ok := errors.AsType[*api.Problem](err); ok && errors.Is(p, api.ErrUnconfirmed) {
		return errors.Join(err, a.result(api.Receipt{Command: p.Command, Cursor: p.Cursor}, nil))
	} else if err != nil {
		return err
	}
	return a.result(receipt, nil)
}

// value returns what an argument stands for: itself, or for - standard input.
func (a *app) value(arg string) (string, error) {
	if arg != "-" || a.literalDash {
		return arg, nil
	}
	data, err := io.ReadAll(io.LimitReader(a.stdin, limit.ValueBytes+1))
	if len(data) > limit.ValueBytes {
		return "", fmt.Errorf("standard input holds more than a value's limit of %d bytes", limit.ValueBytes)
	}
	return string(data), err
}

func (a *app) putCommand() *cobra.Command {
	var ttl api.Duration
	cmd := &cobra.Command{
		Use:     "put KEY VALUE",
		Short:   "Set a register",
		Long:    "Set a register: one value, of which the later write wins.\nA VALUE of - reads standard input, byte for byte.",
		Example: "peer put colour teal\npeer put services/web-1 10.0.0.7:80 --ttl 30s\npeer put logo - < logo.png\npeer put settings dark --path theme",
	}
	durationFlag(cmd, &ttl, "ttl", 0, "make the value expire after this long")
	return a.opCommand(cmd, writeFlags(cmd), func(args []string) (crdt.Op, error) {
		value, err := a.value(args[0])
		op := crdt.Op{Type: crdt.TypeRegister, Op: "set", Args: map[string]string{"value": value}}
		if ttl != 0 {
			op.Args["ttl"] = ttl.String()
		}
		return op, err
	})
}

func (a *app) delCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "del KEY",
		Short:   "Delete a key, or a field of a map",
		Long:    "Delete what this peer has seen of a key, which frees it for any type.\nDeleting a key that does not exist is not an error.",
		Example: "peer del colour\npeer del settings --path theme",
	}
	only := typeFlag(cmd, "delete only the value of this `type`, which settles a conflict")
	return a.opCommand(cmd, writeFlags(cmd), func([]string) (crdt.Op, error) {
		return crdt.Op{Type: crdt.Type(*only), Op: crdt.OpDelete}, nil
	})
}

func (a *app) txnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "txn [FILE]",
		Short: "Apply operations atomically",
		Long: "Apply JSON Lines of operations, from a file or standard input, all or none.\n" +
			"Later operations see earlier ones.",
		Example: `peer txn <<EOF
{"key": "stock", "type": "counter", "op": "add", "value": -3}
{"key": "done", "type": "set", "op": "add", "value": "job-881"}
EOF`,
	}
	t := writeFlags(cmd)
	atFlag(cmd, t)
	return a.remote(cmd, func(ctx context.Context, c *api.Client, args []string) error {
		r, _, err := a.input(optional(args))
		if err != nil {
			return err
		}
		defer r.Close()
		var numbers []int64
		if t.Ops, numbers, err = readOps(r); err != nil {
			return err
		}
		err = a.write(ctx, c, *t)
		if p, ok := errors.AsType[*api.Problem](err); ok && p.Op > 0 && p.Op <= len(numbers) {
			return badLine(numbers[p.Op-1], err)
		}
		return err
	})
}

// readOps returns the operations in r, and the line of each.
func readOps(r io.Reader) (ops []crdt.Op, numbers []int64, _ error) {
	bytes := 0
	for line, err := range lines.Objects(r, limit.RequestBytes) {
		var op crdt.Op
		if bytes += len(line.Text); bytes > limit.RequestBytes {
			err = fmt.Errorf("the transaction is over the limit of %d bytes (`peer import` takes any amount)", limit.RequestBytes)
		} else if err == nil {
			err = op.UnmarshalJSON(line.Text)
		}
		if err != nil {
			return nil, nil, badLine(line.Number, err)
		}
		ops, numbers = append(ops, op), append(numbers, line.Number)
	}
	if len(ops) == 0 {
		return nil, nil, errors.New("the input holds no operation: give one JSON object on each line")
	}
	return ops, numbers, nil
}

func badLine(number int64, err error) error {
	return fmt.Errorf("line %d: %w; nothing was applied", number, err)
}
