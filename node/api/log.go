package api

import (
	"context"
	"encoding/hex"
	"net/http"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/node"
)

// The log is for looking over, so it abridges what is long.
const (
	defaultLogChanges = 100
	logValueBytes     = 1 << 10
)

// LogEntry is a command, and what it changed when it reached this peer.
type LogEntry struct {
	Command string   `json:"command"`
	Parents []string `json:"parents"`
	MaxCut  uint64   `json:"max_cut"`
	Author  string   `json:"author"` // a peer ID
	Replica string   `json:"replica"`
	// Stamp is the author's clock, in microseconds since 1970.
	Stamp int64 `json:"stamp"`
	Bytes int   `json:"bytes"`
	// Changed counts the keys that it changed. Changes may list fewer, and leaves long values out.
	Changed int           `json:"changed"`
	Changes []crdt.Change `json:"changes"`
}

// Time returns when the command was written, by its author's clock.
func (e LogEntry) Time() time.Time { return time.UnixMicro(e.Stamp) }

// LogPage is the newest commands, latest arrival first.
type LogPage struct {
	Items []LogEntry `json:"items"`
	// More is set if older ones are retained too.
	More bool `json:"more"`
}

func (s *server) log(w http.ResponseWriter, r *request) error {
	most, err := r.pageLimit()
	if err != nil {
		return err
	}
	mostChanges, err := r.number("changes", defaultLogChanges)
	if err != nil {
		return err
	}
	page, bytes := LogPage{Items: []LogEntry{}}, 0
	for logged, err := range s.store.Log(r.Context(), r.query.Get("key")) {
		if err != nil {
			return err
		}
		if page.More = len(page.Items) == most || bytes >= limit.PageBytes; page.More {
			break
		}
		entry := newLogEntry(logged, mostChanges)
		for _, c := range entry.Changes {
			bytes += len(c.Key) + len(c.Value)
		}
		page.Items = append(page.Items, entry)
	}
	return reply(w, page)
}

func newLogEntry(logged crdtstore.LogEntry, mostChanges int) LogEntry {
	cmd, addr := logged.Command, logged.Command.Address()
	e := LogEntry{
		Command: hex.EncodeToString(addr.ID[:]),
		Parents: make([]string, 0, len(cmd.Parents)),
		MaxCut:  addr.MaxCut,
		Author:  node.PeerID(cmd.Author).String(),
		Replica: addr.Replica.String(),
		Stamp:   cmd.Stamp,
		Bytes:   cmd.Size(),
		Changed: len(logged.Changes),
		Changes: append([]crdt.Change{}, logged.Changes[:min(mostChanges, len(logged.Changes))]...),
	}
	for _, parent := range cmd.Parents {
		if !parent.IsRoot() {
			e.Parents = append(e.Parents, hex.EncodeToString(parent.ID[:]))
		}
	}
	for i := range e.Changes {
		if c := &e.Changes[i]; len(c.Value) > logValueBytes {
			c.Value, c.Encoding = nil, ""
		}
	}
	return e
}

// Log returns up to limit of the newest commands: all, or those that changed a key.
func (c *Client) Log(ctx context.Context, key string, limit int) (LogPage, error) {
	return c.get[LogPage](ctx, "/v1/log", query("key", key, "limit", number(limit)))
}
