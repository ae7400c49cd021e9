package main

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/tetratelabs/wazero/api"
)

// frame is what an import can see of the call in progress. During _start it has neither
// arguments nor a result, so an import that needs them traps.
type frame struct {
	plugin    *plugin
	arguments *arguments
	result    *result
}

type frameKey struct{}

func (f *frame) context() context.Context {
	return context.WithValue(context.Background(), frameKey{}, f)
}

// region is a span of guest memory, passed to an import as a pointer and a length.
type region struct {
	memory       api.Memory
	offset, size uint32
}

func (r region) bytes() []byte {
	view, ok := r.memory.Read(r.offset, r.size)
	if !ok {
		panic("the guest passed a region outside its memory")
	}
	return view
}

func (r region) text() string { return string(r.bytes()) }

// strings splits NUL-terminated strings. Empty ones and an unterminated tail are lost.
func (r region) strings() []string {
	text := r.text()
	terminated := text[:strings.LastIndexByte(text, 0)+1]
	if found := strings.FieldsFunc(terminated, func(c rune) bool { return c == 0 }); len(found) > 0 {
		return found
	}
	return nil
}

func (r region) decode(into any) {
	if err := json.Unmarshal(r.bytes(), into); err != nil {
		panic(err)
	}
}

// The put methods return the length a value needs, and write it only if it fits.

func (r region) putText(text string) int {
	if len(text) <= int(r.size) {
		r.memory.WriteString(r.offset, text)
	}
	return len(text)
}

func (r region) putJSON(value any) int {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return r.putText(string(data))
}

type message interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

func (r region) putMessage(m message) int {
	size := m.Size()
	if size > 0 && size <= int(r.size) {
		r.size = uint32(size)
		if _, err := m.MarshalToSizedBuffer(r.bytes()); err != nil {
			panic(err)
		}
	}
	return size
}

// putFlag writes eight bytes, whatever the limit.
func (r region) putFlag(flag bool) {
	var value uint64
	if flag {
		value = 1
	}
	r.memory.WriteUint64Le(r.offset, value)
}
