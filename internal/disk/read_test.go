package disk

import (
	"errors"
	"maps"
	"strconv"
	"testing"
)

func TestScanShowsOneVersionOfAKeyThatIsWrittenOften(t *testing.T) {
	db := open(t, t.TempDir(), Options{LowMemory: true})
	snapshots := map[*Snapshot]map[string]string{}
	for i := range 40 {
		b, value := db.Begin(), strconv.Itoa(i)
		want := map[string]string{"k": value, "k\x00": value, "kz": value}
		for key := range want {
			b.Set([]byte(key), []byte(value))
		}
		if i%3 == 0 {
			b.Delete([]byte("k"))
			delete(want, "k")
		}
		must(t, errors.Join(b.Spill(), b.Commit())) // Past the journal, so that Badger gets every version.
		db.Latest().Retain()
		snapshots[db.Latest()] = want
	}
	for s, want := range snapshots {
		if got := contents(t, s); !maps.Equal(got, want) {
			t.Errorf("version %d has %q, want %q", s.Version(), got, want)
		}
	}
}
