package check

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// Value is what a key reads as.
type Value struct {
	Type crdt.Type
	JSON string // Compact, with the members of objects sorted.
}

func (v Value) String() string {
	if v.Type == "" {
		return "missing"
	}
	return fmt.Sprintf("%s %.200s", v.Type, v.JSON)
}

func value[T any](t crdt.Type, v T) Value {
	text, _ := json.Marshal(v, json.Deterministic(true)) // Only strings, numbers and collections of them.
	return Value{t, string(text)}
}

// State is one snapshot of a peer.
type State map[string]Value

// ParseExport reads what `peer export` writes.
func ParseExport(lines []byte) (State, error) {
	state := State{}
	for line := range bytes.Lines(lines) {
		var v struct {
			Key   string         `json:"key"`
			Type  crdt.Type      `json:"type"`
			Value jsontext.Value `json:"value"`
		}
		if err := json.Unmarshal(line, &v, json.RejectUnknownMembers(true)); err != nil {
			return nil, err
		}
		if err := v.Value.Canonicalize(jsontext.CanonicalizeRawInts(false)); err != nil {
			return nil, err
		}
		state[v.Key] = Value{v.Type, string(v.Value)}
	}
	return state, nil
}

// compare describes the first key at which two states differ.
func compare(got, want State) (difference string, equal bool) {
	if maps.Equal(got, want) {
		return "", true
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(want))
	key := slices.Min(slices.DeleteFunc(keys, func(key string) bool { return got[key] == want[key] }))
	return fmt.Sprintf("%q is %v, not %v", key, got[key], want[key]), false
}
