package main

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSplicesTurnOneTextIntoTheOther(t *testing.T) {
	texts := rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "ab", " ", "\n", "\r\n", "é", "e\u0301", "世", "🌍", "\ufffd"})),
		func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		before, after := texts.Draw(t, "before"), texts.Draw(t, "after")
		text, untouched := []rune(before), length(before)
		for _, s := range splices(before, after) {
			if s.index+s.count > untouched {
				t.Fatalf("%+v reaches into what an earlier splice moved", s)
			}
			text, untouched = slices.Replace(text, s.index, s.index+s.count, []rune(s.text)...), s.index
		}
		if string(text) != after {
			t.Fatalf("got %q", string(text))
		}
	})
}

func TestSplicesLeaveUnchangedWordsAlone(t *testing.T) {
	for _, c := range []struct {
		before, after string
		want          []splice
	}{
		{"the cat sat", "the cow sat", []splice{{4, 3, "cow"}}},
		{"the cat sat", "the cats sat", []splice{{7, 0, "s"}}},
		{"hello", "he will lie low, hello and so on", []splice{{5, 0, " and so on"}, {0, 0, "he will lie low, "}}},
		{"same", "same", nil},
	} {
		if got := splices(c.before, c.after); !slices.Equal(got, c.want) {
			t.Errorf("%q to %q: got %+v, want %+v", c.before, c.after, got, c.want)
		}
	}
}
