//go:build tools

package main

import "testing"

// These scripts need root, or take a quarter of a minute.
func TestTheOracleOnAChangingMachine(t *testing.T) { transcripts(t, "testdata/oracle") }
