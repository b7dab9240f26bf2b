package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
)

// watcher is a client that keeps a cache of every key by a watch stream, and
// carries its cursor across restarts. It reads a key only when an event says to.
type watcher struct {
	cache  map[string]string
	cursor crdtstore.Cursor
	logged uint64 // The length of the peer's log at the last check.

	stop func()
	mu   sync.Mutex
	news []crdtstore.Event
}

func cached(t crdt.Type, value []byte) string { return fmt.Sprintf("%s %s", t, value) }

func readKeys(v *crdtstore.View) map[string]string {
	keys := map[string]string{}
	for value, err := range v.Values("", "", crdt.ReadOptions{}) {
		keys[must(value, err).Key] = cached(value.Type, value.Value)
	}
	return keys
}

// resume watches from the cursor, or if there is none from a fresh read.
func (c *watcher) resume(p *peer) {
	store := p.run.Store()
	for c.cursor.IsZero() {
		c.news, c.logged = nil, store.Head().Frontier.LastSeq()
		p.w.require(store.View(func(v *crdtstore.View) error {
			if c.cache = readKeys(v); c.logged == store.Head().Frontier.LastSeq() {
				c.cursor = v.Cursor()
			}
			return nil
		}))
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	c.stop = func() {
		cancel()
		watching.Wait()
	}
	events := store.Watch(ctx, "", c.cursor)
	watching.Go(func() {
		for event, err := range events {
			if err != nil {
				if !errors.Is(err, context.Canceled) {
					p.w.failf("wrong watch: %v (on %s)", err, p)
				}
				return
			}
			c.mu.Lock()
			c.news, c.cursor = append(c.news, event), event.Cursor
			c.mu.Unlock()
		}
	})
}

func (c *watcher) pause() {
	if c.stop != nil {
		c.stop()
	}
}

// check takes in the events so far, after which the cache must be what v shows.
func (c *watcher) check(p *peer, v *crdtstore.View) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	want, logged := readKeys(v), p.run.Store().Head().Frontier.LastSeq()
	news, commands := c.news, logged-c.logged
	c.news, c.logged = nil, logged
	if slices.ContainsFunc(news, func(e crdtstore.Event) bool { return e.Reload }) {
		p.w.count("watch reloads", 1)
		if c.cache = want; !p.w.cursorsMayLapse {
			return errors.New("wrong watch: told to reload, though nobody has pruned or been restored")
		}
		return nil
	}
	var tallies uint64
	for _, event := range news {
		for _, change := range event.Changes {
			switch {
			case change.Kind != crdt.ChangePut:
				delete(c.cache, change.Key)
			case change.Value != nil:
				c.cache[change.Key] = cached(change.Type, change.Value)
			case want[change.Key] != "":
				c.cache[change.Key] = want[change.Key]
			}
			if change.Key == tallyKey {
				tallies++
			} else if change.Kind == crdt.ChangeExpire {
				p.w.count("expiries", 1)
			}
		}
	}
	if tallies != commands {
		return fmt.Errorf("wrong watch: %d events for %d commands", tallies, commands)
	}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(c.cache))) {
		if c.cache[key] != want[key] {
			return fmt.Errorf("wrong watch: the events leave %s as `%.300s`, and it reads as `%.300s`", key, c.cache[key], want[key])
		}
	}
	return nil
}
