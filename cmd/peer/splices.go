package main

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"github.com/sergi/go-diff/diffmatchpatch"
)

// splice replaces count code points at index.
type splice struct {
	index, count int
	text         string
}

// splices turns before into after. The last in the text comes first, so that
// each index is a position in before.
//
// It compares words. Matching letters would scatter an edit over text that
// merely shares some with it, and matching lines would rewrite words that
// someone else may be changing.
func splices(before, after string) []splice {
	var words vocabulary
	diffs := diffmatchpatch.New().DiffMainRunes(words.encode(before), words.encode(after), false)
	var (
		out            []splice
		index          int
		removed, added string
	)
	for _, d := range append(diffs, diffmatchpatch.Diff{Type: diffmatchpatch.DiffEqual}) {
		switch text := words.decode(d.Text); d.Type {
		case diffmatchpatch.DiffDelete:
			removed += text
		case diffmatchpatch.DiffInsert:
			added += text
		case diffmatchpatch.DiffEqual:
			if removed != added {
				out = append(out, narrow(index, removed, added))
			}
			index += length(removed) + length(text)
			removed, added = "", ""
		}
	}
	slices.Reverse(out)
	return out
}

// narrow leaves a word in place if it only gained or lost letters at one end.
func narrow(index int, removed, added string) splice {
	if rest, ok := strings.CutPrefix(added, removed); ok {
		return splice{index + length(removed), 0, rest}
	}
	if rest, ok := strings.CutSuffix(added, removed); ok {
		return splice{index, 0, rest}
	}
	if rest, ok := strings.CutPrefix(removed, added); ok {
		return splice{index + length(added), length(rest), ""}
	}
	if rest, ok := strings.CutSuffix(removed, added); ok {
		return splice{index, length(rest), ""}
	}
	return splice{index, length(removed), added}
}

func length(s string) int { return utf8.RuneCountInString(s) }

// vocabulary stands a code point in for each word, as the diff compares code points.
type vocabulary struct {
	codes map[string]rune
	words []string
}

// firstCode lies above the surrogates, which a string cannot hold.
const firstCode = 0xE000

func (v *vocabulary) encode(text string) (codes []rune) {
	if v.codes == nil {
		v.codes = map[string]rune{}
	}
	for state := -1; text != ""; {
		var word string
		if firstCode+len(v.words) >= utf8.MaxRune-1 {
			word, text = text, "" // Out of codes: the rest is one word.
		} else {
			word, text, state = uniseg.FirstWordInString(text, state)
		}
		code, ok := v.codes[word]
		if !ok {
			code = rune(firstCode + len(v.words))
			v.codes[word], v.words = code, append(v.words, word)
		}
		codes = append(codes, code)
	}
	return codes
}

func (v *vocabulary) decode(codes string) string {
	var b strings.Builder
	for _, code := range codes {
		b.WriteString(v.words[code-firstCode])
	}
	return b.String()
}
