package node

import (
	"errors"
	"fmt"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/node/mesh"
	"github.com/plaitdb/plait/node/replicate"
)

// Errors to test for with errors.Is. The text of one that this package returns
// is a single line, with the cause and the next step.
var (
	ErrLocked     = crdtstore.ErrLocked // Another peer is running on the directory.
	ErrNoStore    = errors.New("the directory holds no store")
	ErrOtherStore = errors.New("the directory holds another store")
	ErrBadTicket  = member.ErrBadTicket // The text is not a ticket.
	ErrBadAddress = errors.New("bad address")
	ErrPortInUse  = errors.New("port in use")
	ErrInvalid    = errors.New("invalid argument")

	ErrRefused     = mesh.ErrRefused // Trying again would not help.
	ErrUnreachable = mesh.ErrUnreachable
	ErrJoining     = errors.New("this peer has not been admitted yet")
	ErrNoNeighbour = replicate.ErrNoNeighbour
	ErrUnconfirmed = replicate.ErrUnconfirmed

	ErrNotAllowed = member.ErrNotAllowed // This peer's role does not allow it.
	ErrNotFound   = errors.New("no such member or invitation")
)

// failure returns an error that matches kind and has its own words.
func failure(kind error, format string, args ...any) error {
	return &wordedError{kind, fmt.Sprintf(format, args...)}
}

type wordedError struct {
	kind error
	text string
}

func (e *wordedError) Error() string { return e.text }
func (e *wordedError) Unwrap() error { return e.kind }
