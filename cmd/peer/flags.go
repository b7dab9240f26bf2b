package main

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node/api"
)

// durationValue is a flag that takes a duration above zero.
type durationValue struct{ *api.Duration }

func (d durationValue) Set(s string) error { return d.UnmarshalText([]byte(s)) }
func (durationValue) Type() string         { return "duration" }

func durationFlag(cmd *cobra.Command, d *api.Duration, name string, initial time.Duration, usage string) {
	*d = api.Duration(initial)
	cmd.Flags().Var(durationValue{d}, name, usage)
}

// countValue is a flag that takes a whole number, 0 or more.
type countValue struct{ n *int }

func (c countValue) String() string { return strconv.Itoa(*c.n) }
func (countValue) Type() string     { return "N" }

func (c countValue) Set(s string) (err error) {
	if *c.n, err = strconv.Atoi(s); err != nil || *c.n < 0 {
		return errors.New("it must be a whole number, 0 or more")
	}
	return nil
}

func countFlag(cmd *cobra.Command, n *int, name string, initial int, usage string) {
	*n = initial
	cmd.Flags().Var(countValue{n}, name, usage)
}

func pathFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("path", nil, "a `field` of the map at KEY (repeat it for maps within maps)")
}

func typeFlag(cmd *cobra.Command, usage string) *string {
	t := cmd.Flags().String("type", "", usage)
	var names []string
	for _, info := range crdt.Types() {
		names = append(names, string(info.Type))
	}
	completeWith(cmd, "type", names...)
	return t
}
