package main

import (
	"fmt"
	"io"

	"github.com/tetratelabs/wazero/api"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
)

// record holds the imports that a guest called, and the log lines and events that got through.
type record struct {
	Imports map[string]int `json:"imports"`
	Logs    []logLine      `json:"logs"`
	Events  []event        `json:"events"`
}

func newRecord() *record {
	return &record{Imports: map[string]int{}, Logs: []logLine{}, Events: []event{}}
}

const (
	severityInfo  = 0
	severityError = 2
)

type logLine struct {
	Severity int32    `json:"severity"`
	Message  string   `json:"message"`
	Pairs    []string `json:"pairs"`
}

// While a benchmark is timed, klog formats each line as it would in a scheduler, for nobody.
func init() {
	klog.LogToStderr(false)
	klog.SetOutput(io.Discard)
}

// logPlain drops what is more severe than the setting, which is the wrong way round.
func logPlain(f *frame, memory api.Memory, stack []uint64) {
	if severity := api.DecodeI32(stack[0]); severity <= f.plugin.spec.LogSeverity {
		f.write(logLine{severity, regionAt(memory, stack[1:]).text(), nil})
	}
}

func logStructured(f *frame, memory api.Memory, stack []uint64) {
	pairs := regionAt(memory, stack[3:])
	if pairs.size == 0 {
		logPlain(f, memory, stack)
	} else if severity := api.DecodeI32(stack[0]); severity >= f.plugin.spec.LogSeverity {
		f.write(logLine{severity, regionAt(memory, stack[1:]).text(), pairs.strings()})
	}
}

func (f *frame) write(line logLine) {
	if line.Severity != severityInfo && line.Severity != severityError {
		return
	}
	if record := f.plugin.record; record != nil {
		line.Pairs = append([]string{}, line.Pairs...)
		record.Logs = append(record.Logs, line)
		return
	}
	pairs := make([]any, len(line.Pairs))
	for i, text := range line.Pairs {
		pairs[i] = text
	}
	klog.InfoS(line.Message, pairs...)
}

type reference struct {
	Kind, APIVersion, Name, Namespace, UID, ResourceVersion string
}

type event struct {
	RegardingReference, RelatedReference reference
	Eventtype, Reason, Action, Note      string
}

// eventf formats the note with one stray argument. client-go then drops unknown types.
func eventf(f *frame, in region) {
	var e event
	in.decode(&e)
	e.Note = fmt.Sprintf(e.Note, nil)
	known := e.Eventtype == v1.EventTypeNormal || e.Eventtype == v1.EventTypeWarning
	if record := f.plugin.record; record != nil && known {
		record.Events = append(record.Events, e)
	}
}
