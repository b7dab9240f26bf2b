package table

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestOverlayMatchesAMap(t *testing.T) {
	key := rapid.StringMatching(`[ab]{0,3}`)
	rapid.Check(t, func(t *rapid.T) {
		var under, o Overlay
		model := rapid.MapOf(key, key).Draw(t, "under")
		for k, v := range model {
			under.Set([]byte(k), []byte(v))
		}
		o.Reset(&under)
		o.Save()
		saved := maps.Clone(model)
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				k, v := key.Draw(t, "key"), key.Draw(t, "value")
				o.Set([]byte(k), []byte(v))
				model[k] = v
			},
			"delete": func(t *rapid.T) {
				k := key.Draw(t, "key")
				o.Delete([]byte(k))
				delete(model, k)
			},
			"save":     func(*rapid.T) { o.Save(); saved = maps.Clone(model) },
			"rollback": func(*rapid.T) { o.Rollback(); o.Save(); model = maps.Clone(saved) },
			"get": func(t *rapid.T) {
				k := key.Draw(t, "key")
				got, _ := o.Get([]byte(k))
				if want, ok := model[k]; ok != (got != nil) || string(got) != want {
					t.Fatalf("Get(%q) = %q, want %q, %v", k, got, want, ok)
				}
			},
			"scan": func(t *rapid.T) {
				prefix, from, limit := key.Draw(t, "prefix"), key.Draw(t, "from"), rapid.IntRange(1, 9).Draw(t, "limit")
				var got, want []string
				for _, k := range slices.Sorted(maps.Keys(model)) {
					if strings.HasPrefix(k, prefix) && k >= from && len(want) < limit {
						want = append(want, k+"="+model[k])
					}
				}
				_ = o.Scan([]byte(prefix), []byte(from), func(k, v []byte) bool {
					got = append(got, string(k)+"="+string(v))
					return len(got) < limit
				})
				if !slices.Equal(got, want) {
					t.Fatalf("Scan = %q, want %q", got, want)
				}
			},
		})
	})
}
