package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/node/api"
)

func (a *app) inviteCommand() *cobra.Command {
	var (
		req  api.InviteRequest
		role string
	)
	cmd := &cobra.Command{
		Use:     "invite",
		Short:   "Print a ticket with which others can join",
		Long:    "Print a ticket with which others can join. It is a secret: whoever holds it gets in.\nOnly admins can invite.",
		Example: "peer invite > ticket.txt\npeer invite --role reader --uses 10 --expires 7d",
	}
	f := cmd.Flags()
	f.StringVar(&role, "role", "writer", "the newcomers' `role`: reader, writer or admin")
	durationFlag(cmd, &req.Expires, "expires", 24*time.Hour, "how long the ticket can be used")
	f.IntVar(&req.Uses, "uses", 1, "how many peers can join with it")
	f.BoolVar(&req.NoAddrs, "no-addrs", false, "leave addresses out; newcomers then need --bootstrap or mDNS")
	completeWith(cmd, "role", "reader", "writer", "admin")
	return a.remote(cmd, func(ctx context.Context, c *api.Client, _ []string) (err error) {
		if req.Role, err = node.ParseRole(role); err != nil {
			return usagef(cmd, "--role: %v", err)
		}
		if req.Uses < 1 {
			return usagef(cmd, "--uses must be at least 1")
		}
		invitation, err := c.Invite(ctx, req)
		if err != nil {
			return err
		}
		return a.result(invitation, func() { a.println(invitation.Ticket) })
	})
}

func (a *app) membersCommand() *cobra.Command {
	return a.remote(&cobra.Command{
		Use:     "members",
		Short:   "List the store's members and open invitations",
		Example: "peer members",
	}, func(ctx context.Context, c *api.Client, _ []string) error {
		roster, err := c.Members(ctx)
		if err != nil {
			return err
		}
		return a.result(roster, func() { a.printRoster(roster) })
	})
}

func (a *app) printRoster(roster node.Roster) {
	t := a.table("PEER", "ROLE", "INVITED BY", "LAST SEEN")
	for _, m := range roster.Members {
		role, inviter := m.Role.String(), shortID(m.InvitedBy)
		if m.Revoked {
			role = "revoked"
		}
		if m.Founder {
			inviter = "(founder)"
		}
		seen := lastSeen(m.LastSeen)
		if m.Self {
			seen = "(this peer)"
		} else if m.Connected {
			seen = "connected"
		}
		t.row(m.Peer, role, inviter, seen)
	}
	t.flush()
	if a.terminal && len(roster.Invitations) > 0 {
		a.println("")
	}
	t = a.table("INVITATION", "ROLE", "INVITED BY", "USED", "EXPIRES")
	for _, i := range roster.Invitations {
		t.row(i.ID, i.Role.String(), shortID(i.InvitedBy), fmt.Sprintf("%d of %d", i.Used, i.Uses), humanize.Time(i.Expires))
	}
	t.flush()
}

func lastSeen(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return humanize.Time(t)
}

// shortID keeps the end of a peer's ID, since all begin alike.
func shortID(id string) string { return id[max(0, len(id)-8):] }

func (a *app) revokeCommand() *cobra.Command {
	return a.remote(&cobra.Command{
		Use:   "revoke PEER_OR_INVITATION",
		Short: "Cut a member off, or cancel an invitation",
		Long: "Cut a member off, or cancel an invitation, for good and on every peer.\n" +
			"Give an ID from \"peer members\", or its last six or more characters.\n" +
			"What the member has already written stays.",
		Example: "peer revoke xQ7hT2mA",
	}, func(ctx context.Context, c *api.Client, args []string) error {
		revoked, err := c.Revoke(ctx, args[0])
		if err != nil {
			return err
		}
		return a.result(revoked, func() { a.notef("Revoked %s %s.", revoked.Kind, revoked.ID) })
	})
}

func (a *app) connectCommand() *cobra.Command {
	return a.remote(&cobra.Command{
		Use:     "connect MULTIADDR",
		Short:   "Dial a member at a given address",
		Long:    "Dial a member at one of the addresses that \"peer status\" shows there.",
		Example: "peer connect /ip4/192.0.2.7/tcp/7400/p2p/12D3KooW...",
	}, func(ctx context.Context, c *api.Client, args []string) error {
		if err := c.Connect(ctx, args[0]); err != nil {
			return err
		}
		return a.result(api.Connection{Addr: args[0]}, func() { a.notef("Connected.") })
	})
}
