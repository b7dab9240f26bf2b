package disk

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/dgraph-io/badger/v4"
	"github.com/gofrs/flock"
)

// profile is how much memory Badger may use.
type profile struct {
	// Badger builds a table in a buffer of twice its size, rounded up to a power of two,
	// and trebles that if it falls short. These two sizes leave room to spare. Under
	// heavy writes it builds many tables at once.
	// A load holds 15% of a memtable, which must fit the longest key with a value under the threshold.
	memtableBytes, tableBytes int64
	// So many flushed memtables are compacted together, with a level of their size.
	levelZeroTables int

	blockCacheBytes, valueCacheBytes, filterBytes int64
	// Bulk work keeps about this much of the table files resident.
	mappedBytes int64
	// Two generations are kept, each in memory and in a journal file.
	generationBytes int
	// Writes leave this much disk free. Badger maps sparse files, so on a full disk
	// a flush or a compaction would end the process with SIGBUS instead of failing.
	reserveBytes uint64
	// remains accepts gaps, and turns off compaction, which would drop what a damaged file still holds.
	remains bool
}

var (
	defaultProfile = profile{
		memtableBytes: 3584 << 10, tableBytes: 1280 << 10, levelZeroTables: 7,
		blockCacheBytes: 16 << 20, valueCacheBytes: 32 << 20, filterBytes: 4 << 20,
		mappedBytes: 32 << 20, generationBytes: 2 << 20, reserveBytes: 192 << 20,
	}
	lowMemoryProfile = profile{
		memtableBytes: 1536 << 10, tableBytes: 640 << 10, levelZeroTables: 3,
		blockCacheBytes: 2 << 20, valueCacheBytes: 1 << 20, filterBytes: 1 << 20,
		mappedBytes: 4 << 20, generationBytes: 512 << 10, reserveBytes: 48 << 20,
	}
)

// files is the engine that keeps a table in Badger, behind a journal.
type files struct {
	dir     string
	lock    *flock.Flock
	db      *badger.DB
	space   space
	cache   *cache
	filter  *filter
	trimmer trimmer

	version uint64 // Of the last write.
	settled uint64 // Of the last write that settled.
	flushed atomic.Uint64

	journal         journal
	generationBytes int
	active          *generation // Takes the next commit. Nil until then.
	frozen          *generation // Nil unless it is on its way to Badger.
	checkpointed    chan error  // The outcome of that.
}

func openFiles(dir string, o Options) (_ *files, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	p := defaultProfile
	if o.LowMemory {
		p = lowMemoryProfile
	}
	p.remains, p.generationBytes = o.remains, cmp.Or(o.generationBytes, p.generationBytes)
	f := &files{dir: dir, lock: flock.New(filepath.Join(dir, "OWNER")), cache: newCache(p.valueCacheBytes), filter: newFilter(p.filterBytes)}
	f.journal.dir, f.generationBytes = dir, p.generationBytes
	f.space.init(dir, p, o.FreeBytes)
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s: %w", dir, ErrLocked)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, f.release())
		}
	}()
	// What a crash left in logs is written to another log, and then to a table.
	if err := f.space.require(uint64(p.memtableBytes + 2*allocatedBytes(dir, ".mem") + 2*allocatedBytes(dir, journalExt))); err != nil {
		return nil, err
	}
	foreign, err := removeEmptyLogs(dir, p)
	if err != nil {
		return nil, err
	}
	if foreign && o.LowMemory {
		// Replaying a log into a smaller memtable than wrote it ends the process.
		db, err := openBadger(dir, defaultProfile, o.Logger)
		if err != nil {
			return nil, err
		}
		if err := db.Close(); err != nil {
			return nil, err
		}
	}
	if f.db, err = openBadger(dir, p, o.Logger); err != nil {
		return nil, err
	}
	f.version = f.db.MaxVersion()
	f.filter.complete.Store(f.version == 0)
	f.surveyTables()
	f.trimmer.start(p.mappedBytes, o.LowMemory, f.trim)
	return f, f.recover(p.remains)
}

// removeEmptyLogs clears away logs that a crash caught being created or
// deleted, which Badger refuses to open. It reports whether a log is left to
// replay that p may not have written: Badger makes each twice its memtable's size.
func removeEmptyLogs(dir string, p profile) (foreign bool, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return false, err
	}
	for _, e := range entries {
		ext := filepath.Ext(e.Name())
		if ext != ".mem" && ext != ".vlog" {
			continue
		}
		info, err := e.Info()
		if err != nil {
			return false, err
		}
		if info.Size() > 0 {
			foreign = foreign || ext == ".mem" && info.Size() != 2*p.memtableBytes
		} else if err := os.Remove(filepath.Join(dir, e.Name())); err != nil {
			return false, err
		}
	}
	return foreign, nil
}

func openBadger(dir string, p profile, log *slog.Logger) (db *badger.DB, err error) {
	defer catchDamage(&err)
	o := badger.DefaultOptions(dir)
	o.SyncWrites = true
	o.DetectConflicts = false
	o.MetricsEnabled = false
	o.Logger = badgerLogger{log}
	o.MemTableSize = p.memtableBytes
	o.BlockCacheSize = p.blockCacheBytes
	o.BaseTableSize = p.tableBytes
	o.TableSizeMultiplier = 1
	o.NumLevelZeroTables, o.NumLevelZeroTablesStall = p.levelZeroTables, 2*p.levelZeroTables
	o.BaseLevelSize = int64(p.levelZeroTables) * p.memtableBytes // What level zero holds when it is compacted.
	o.NumMemtables = 2
	o.NumCompactors = 2
	o.ValueThreshold = valueLogBytes
	o.ValueLogFileSize = 32 << 20
	if p.remains {
		o.NumCompactors, o.NumLevelZeroTablesStall = 0, math.MaxInt32
	}
	if err = checkTables(o); err == nil {
		db, err = badger.OpenManaged(o)
	}
	// Badger flattens most causes into text, so the system's are told by theirs.
	if err != nil && !fromSystem(err) {
		err = fmt.Errorf("%.300s: %w", firstLine(err), ErrDamaged)
	}
	return db, err
}

// fromSystem reports whether err is about the machine rather than the files' content.
func fromSystem(err error) bool {
	return slices.ContainsFunc(
		[]syscall.Errno{syscall.EACCES, syscall.EPERM, syscall.EROFS, syscall.ENOSPC, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN},
		func(errno syscall.Errno) bool { return strings.Contains(err.Error(), errno.Error()) })
}

// close leaves everything in Badger, or else keeps the journal.
func (f *files) close() error {
	return errors.Join(f.retireJournal(), f.journal.close(), f.release())
}

func (f *files) release() error {
	var err error
	if f.db != nil {
		f.trimmer.stop()
		err = f.db.Close()
	}
	return errors.Join(err, f.lock.Unlock())
}

// badgerLogger passes on what an operator could act on.
type badgerLogger struct{ log *slog.Logger }

func (l badgerLogger) Errorf(format string, args ...any) {
	if l.log != nil {
		l.log.Error("storage", "detail", strings.TrimSpace(fmt.Sprintf(format, args...)))
	}
}

func (badgerLogger) Warningf(string, ...any) {}
func (badgerLogger) Infof(string, ...any)    {}
func (badgerLogger) Debugf(string, ...any)   {}
