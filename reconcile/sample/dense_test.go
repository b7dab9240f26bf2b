package sample

import (
	"slices"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
)

// denseWindow is the simpler design that this package is measured against.
// Its sample is a few cached heads and then the newest commands, breadth first
// from the heads. Its responder remembers nothing and never samples.
type denseWindow struct {
	commands map[dag.Address]*dag.Command
	cache    []dag.Address
}

const denseCacheHeads = 10

func newDenseWindow(h *dagtest.History) *denseWindow {
	d := &denseWindow{commands: map[dag.Address]*dag.Command{}}
	for _, c := range h.Commands {
		d.commands[c.Address()] = c
	}
	return d
}

func (d *denseWindow) sample(p *peer, size int) []dag.Address {
	sample := slices.Clone(d.cache)
	for queue := slices.Clone(p.Heads()); len(queue) > 0 && len(sample) < size; queue = queue[1:] {
		if a := queue[0]; !slices.Contains(sample, a) {
			sample = append(sample, a)
			queue = append(queue, d.commands[a].Parents...)
		}
	}
	return sample
}

// pull reports errStuck once a round changes nothing, as the next would repeat it.
func (d *denseWindow) pull(l *link, to, from *peer) error {
	for {
		plan := must(from.Graph().Missing(d.sample(to, l.profile.Addresses)))
		cmds := must(plan.Next(l.profile.Commands, 1<<20))
		if lost, err := l.round(); err != nil {
			return err
		} else if lost {
			continue
		}
		held := must(to.Add(cmds...))
		l.wasted += held
		before := slices.Clone(d.cache)
		for _, c := range cmds {
			d.remember(to, c.Address())
		}
		if plan.Len() == 0 {
			return nil
		} else if held == len(cmds) && slices.Equal(before, d.cache) {
			return errStuck
		}
	}
}

// remember adds a to the cache, unless the cache is full of other branches.
func (d *denseWindow) remember(p *peer, a dag.Address) {
	if next := must(p.Graph().Highest(append(slices.Clone(d.cache), a))); len(next) <= denseCacheHeads {
		d.cache = next
	}
}
