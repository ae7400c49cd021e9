package main

import (
	"flag"
	_ "unsafe" // for go:linkname, which needs -ldflags=-checklinkname=0 here
)

// memmoveBits chooses among the paths of Go's memmove; see runtime/cpuflags_amd64.go.
//
//go:linkname memmoveBits runtime.memmoveBits
var memmoveBits uint8

const repmovsPreferred = 1 << 1

// GODEBUG can only switch a processor's features off. This flag makes memmove take the path that
// Go chooses on an Intel processor with ERMS and FSRM. Any x86 processor can run that path.
func init() {
	flag.BoolFunc("fsrm", "copy memory as on a recent Intel processor", func(string) error {
		memmoveBits |= repmovsPreferred
		return nil
	})
}
