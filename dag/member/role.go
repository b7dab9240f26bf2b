package member

import (
	"fmt"
	"slices"
	"strings"
)

// Role is what a member may do. Each role includes those before it.
type Role uint8

// The roles. None is that of a stranger, or of a member that lost its access.
const (
	None   Role = iota
	Reader      // Holds and passes on all data.
	Writer      // Also writes, and redeems tickets.
	Admin       // Also invites and revokes.
)

var roleNames = []string{"none", "reader", "writer", "admin"}

// ParseRole returns the role that a member can have under the given name.
func ParseRole(name string) (Role, error) {
	if i := slices.Index(roleNames, strings.ToLower(strings.TrimSpace(name))); i > int(None) {
		return Role(i), nil
	}
	return None, fmt.Errorf("%q is not a role; use reader, writer or admin", name)
}

func (r Role) String() string {
	if r > Admin {
		return fmt.Sprintf("role %d", uint8(r))
	}
	return roleNames[r]
}

// MarshalText returns the role's name.
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (r *Role) UnmarshalText(name []byte) (err error) {
	if string(name) == None.String() {
		*r = None
		return nil
	}
	*r, err = ParseRole(string(name))
	return err
}
