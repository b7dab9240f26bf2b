package disk

import "github.com/plaitdb/plait/internal/table"

// A commit is durable once it is in the journal. When a generation of commits
// is full, a checkpoint moves it to Badger in the background, as one version.
// That takes Badger off each commit's path, and writes a key that changes with
// every commit once in thousands.
//
// A commit too large for a generation goes straight to Badger.

func (f *files) write(o *table.Overlay, settle bool) error {
	if settle && f.version == f.settled && recordFits(o, f.generationBytes, f.generationBytes/logBytesForEntry) {
		return f.writeJournal(o)
	}
	if err := f.drain(); err != nil {
		return err
	}
	return f.writeThrough(changesOf(o), settle)
}

func (f *files) writeJournal(o *table.Overlay) error {
	if len(f.checkpointed) > 0 {
		if err := f.awaitCheckpoint(); err != nil {
			return err
		}
	}
	if f.active == nil || !f.active.hasRoomFor(o) {
		if err := f.freeze(); err != nil {
			return err
		}
		if err := f.journal.rotate(); err != nil {
			return err
		}
		f.active = newGeneration(f.generationBytes)
	}
	g := f.active
	record := appendRecord(g.free(), f.journal.current().salt, f.version+1, o)
	if err := f.journal.write(g.log, g.logBytes, g.logBytes+len(record)); err != nil {
		return err
	}
	g.add(record)
	f.version++
	f.settled = f.version
	return nil
}

// freeze ends the active generation and starts its checkpoint, once the one before has finished.
func (f *files) freeze() error {
	if err := f.awaitCheckpoint(); err != nil || f.active == nil {
		return err
	}
	g, version, done := f.active, f.version, make(chan error, 1)
	f.active, f.frozen, f.checkpointed = nil, g, done
	go func() { done <- f.checkpoint(g.newest(), version) }()
	return nil
}

func (f *files) awaitCheckpoint() error {
	if f.frozen == nil {
		return nil
	}
	if err := <-f.checkpointed; err != nil {
		f.checkpointed <- err // It stays failed, which keeps its journal file.
		return err
	}
	f.frozen = nil
	return nil
}

// drain returns once Badger holds every commit.
func (f *files) drain() error {
	if err := f.freeze(); err != nil {
		return err
	}
	return f.awaitCheckpoint()
}

// retireJournal drains, and gives back the journal's disk space until the next commit.
func (f *files) retireJournal() error {
	if err := f.drain(); err != nil {
		return err
	}
	return f.journal.remove()
}
