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
// Point reads do not start it, since they are likely to need their pages again.
type trimmer struct {
	tableBytes atomic.Int64
	floor      atomic.Uint64 // Of the scan that a trim opens, as for a Snapshot.
	budget     int64
	stirred    chan struct{}
	stopped    chan struct{}
	running    sync.WaitGroup
}

const (
	trimInterval = 10 * time.Millisecond
	// trimCalm is how long it goes on with nothing to do. Badger compacts up to a second after a write.
	trimCalm = 2 * time.Second
)

func (f *files) trim() error {
	f.trimmer.floor.Store(f.flushed.Load())
	defer f.trimmer.floor.Store(math.MaxUint64)
	return unmapTables(f.db)
}

func (t *trimmer) start(budget int64, trim func() error) {
	t.floor.Store(math.MaxUint64)
	t.budget, t.stirred, t.stopped = budget, make(chan struct{}, 1), make(chan struct{})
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
	// Other files are mapped too, so only the growth since a trim is known to be the tables'.
	var least int64
	for busy := time.Now(); time.Since(busy) < trimCalm; {
		mapped, err := residentFileBytes()
		if err == nil && mapped > least+t.budget {
			busy = time.Now()
			if err = trim(); err == nil {
				mapped, err = residentFileBytes()
				least = mapped
			}
		}
		if least = min(least, mapped); err != nil {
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
