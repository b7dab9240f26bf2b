package disk

import (
	"bytes"
	"maps"
	"testing"

	"pgregory.net/rapid"
)

func TestCacheNeverContradictsAVersion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCache(2 * bytesInBucket)
		versions := []map[string][]byte{{}}
		key := rapid.StringMatching(`[a-d]{1,2}`)
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				k, next := key.Draw(t, "key"), maps.Clone(versions[len(versions)-1])
				next[k] = nil
				if size := rapid.SampledFrom([]int{-1, 0, 1, 300, maxItemBytes}).Draw(t, "size"); size >= 0 {
					next[k] = bytes.Repeat([]byte{byte(len(versions))}, size)
				}
				c.write([]byte(k), next[k], uint64(len(versions)))
				versions = append(versions, next)
			},
			"read": func(t *rapid.T) {
				k, version := key.Draw(t, "key"), len(versions)-1-rapid.IntRange(0, len(versions)-1).Draw(t, "age")
				want := versions[version][k]
				if got := c.get([]byte(k), uint64(version)); got != nil && (want == nil || !bytes.Equal(got, want)) {
					t.Fatalf("%s in version %d is %.4x, want %.4x", k, version, got, want)
				} else if want != nil {
					c.learn([]byte(k), want, uint64(version))
				}
			},
			"": func(t *rapid.T) {
				if held := c.bytes.Load(); held > c.budget+maxItemBytes+itemOverhead {
					t.Fatalf("the cache holds %d bytes of its %d", held, c.budget)
				}
			},
		})
	})
}

func TestCacheKeepsAValueThatIsReadAndWritten(t *testing.T) {
	c, key := newCache(1<<20), []byte("k")
	c.learn(key, []byte("old"), 1)
	c.write(key, []byte("new"), 2)
	if before, after := c.get(key, 1), c.get(key, 2); before != nil || string(after) != "new" {
		t.Errorf("got %q and %q, want a miss and the new value", before, after)
	}
}
