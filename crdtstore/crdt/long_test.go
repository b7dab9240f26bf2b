//go:build long

package crdt_test

import "testing"

func TestLongChurnLeavesCommandsAndStateFlat(t *testing.T) { checkChurn(t, 100_000) }
