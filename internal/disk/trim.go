package disk

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// trimmer keeps bulk work from making the whole store resident. Badger maps its
// table files, so each page that a scan or a compaction has passed would count
// as this process's memory. Unmapped, it stays in the system's cache.
//
// Unless strict, it gives way to point reads, which would only fault the same pages back in.
type trimmer struct {
	tableBytes atomic.Int64
	reads      atomic.Int64  // Point reads that Badger has answered since the last look.
	floor      atomic.Uint64 // Of the scan that a trim opens, as for a Snapshot.
	budget     int64
	strict     bool
	holding    sync.Mutex // Held during that scan, which keeps old versions and replaced files.
	stirred    chan struct{}
	stopped    chan struct{}
	running    sync.WaitGroup
}

const (
	trimInterval = 10 * time.Millisecond
	// So many point reads between two looks put trimming off for readCalm. Both are guesses.
	manyReads, readCalm = 100, time.Second
	// trimCalm is how long it goes on with nothing to do. Badger compacts up to a second after a write.
	trimCalm = 2 * time.Second
)

func (f *files) trim() error {
	f.trimmer.holding.Lock()
	defer f.trimmer.holding.Unlock()
	f.trimmer.floor.Store(f.flushed.Load())
	defer f.trimmer.floor.Store(math.MaxUint64)
	return unmapTables(f.db)
}

func (t *trimmer) start(budget int64, strict bool, trim func() error) {
	t.floor.Store(math.MaxUint64)
	t.budget, t.strict, t.stirred, t.stopped = budget, strict, make(chan struct{}, 1), make(chan struct{})
	t.running.Go(func() {
		for {
			select {
			case <-t.stirred:
				if err := t.watch(trim); err != nil {
					return // The system cannot do it, and nothing depends on it.
				}
			case <-t.stopped:
				return
			}
		}
	})
}

// between runs work while no trim holds anything.
func (t *trimmer) between(work func()) {
	t.holding.Lock()
	defer t.holding.Unlock()
	work()
}

func (t *trimmer) stop() {
	close(t.stopped)
	t.running.Wait()
}

// stir says that bulk work is under way.
func (t *trimmer) stir() {
	if t.tableBytes.Load() > t.budget {
		select {
		case t.stirred <- struct{}{}:
		default:
		}
	}
}

func (t *trimmer) watch(trim func() error) error {
	tick := time.NewTicker(trimInterval)
	defer tick.Stop()
	plan := trimPlan{budget: t.budget, strict: t.strict}
	t.reads.Store(0)
	for busy := time.Now(); time.Since(busy) < trimCalm; {
		mapped, err := residentFileBytes()
		if err == nil && plan.due(time.Now(), mapped, t.reads.Swap(0)) {
			busy = time.Now()
			if err = trim(); err == nil {
				plan.least, err = residentFileBytes()
			}
		}
		if err != nil {
			return err
		}
		select {
		case <-tick.C:
		case <-t.stopped:
			return nil
		}
	}
	return nil
}

// trimPlan decides when to trim.
type trimPlan struct {
	budget int64
	strict bool
	// Other files are mapped too, so only the growth since a trim is known to be the tables'.
	least int64
	read  time.Time // When there were last many point reads.
}

func (p *trimPlan) due(now time.Time, mapped, reads int64) bool {
	if reads >= manyReads && !p.strict {
		p.read = now
	}
	p.least = min(p.least, mapped)
	return mapped > p.least+p.budget && now.Sub(p.read) >= readCalm
}
