package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"time"

	"golang.org/x/sys/unix"
)

// benchRequest times guests on the current cluster.
type benchRequest struct {
	Guests []*guestSpec
	Pod    *pod
	// Hooks make one cycle. Those in perNode run for every node; the rest once, on the first.
	Hooks []string
	// Before are called once, untimed, to bring the pod as far as the first of Hooks.
	Before []string
	Rounds int
	Cycles int // per round
	// Cold also times a compilation without the cache.
	Cold bool
	// Profile names a file for a Go CPU profile of the timed rounds.
	Profile string
}

var perNode = map[string]bool{"filter": true, "score": true, "addpod": true, "removepod": true}

type answer struct {
	Code   int32  `json:"code"`
	Reason string `json:"reason"`
	Score  int32  `json:"score"`
}

// benchResult describes one guest. Times are in nanoseconds, and counts are for one cycle.
type benchResult struct {
	Compile     time.Duration       `json:"compile_ns,omitempty"`
	Instantiate time.Duration       `json:"instantiate_ns"`
	Rounds      []time.Duration     `json:"rounds_ns"` // each round's mean CPU time per cycle
	Answers     map[string][]answer `json:"answers"`
	Imports     map[string]int      `json:"imports"`
	Logs        int                 `json:"logs"`
	Memory      uint32              `json:"memory"` // bytes in the largest instance, at the end

	plugin *plugin
}

// cycle holds the calls of each hook, in order.
type cycle [][]arguments

func (s *server) bench(r *benchRequest) ([]*benchResult, error) {
	if len(s.cluster.names) == 0 || r.Pod == nil || r.Cycles < 1 {
		return nil, errors.New("a benchmark needs nodes, a pod and at least one cycle")
	}
	steps := r.cycle(r.Hooks, s.cluster.names)
	results := make([]*benchResult, len(r.Guests))
	for i, spec := range r.Guests {
		b, err := s.prepare(spec, r.Cold)
		if err == nil {
			defer b.plugin.pool.close()
			for _, calls := range r.cycle(r.Before, s.cluster.names) {
				b.plugin.observe(&calls[0])
			}
			err = b.rehearse(steps)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", spec.Path, err)
		}
		results[i] = b
	}
	if r.Profile != "" {
		file, err := os.Create(r.Profile)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return nil, err
		}
		defer pprof.StopCPUProfile()
	}
	runtime.LockOSThread() // for cpuTime
	defer runtime.UnlockOSThread()
	runtime.GC()
	for round := range r.Rounds {
		for turn := range results {
			b := results[(round+turn)%len(results)] // no guest always goes first
			if err := b.time(steps, r.Cycles); err != nil {
				return nil, fmt.Errorf("%s: %w", b.plugin.spec.Path, err)
			}
		}
	}
	for _, b := range results {
		for _, size := range b.plugin.pool.stats().Memory {
			b.Memory = max(b.Memory, size)
		}
	}
	return results, nil
}

func (r *benchRequest) cycle(hooks, names []string) (steps cycle) {
	codes := map[string]int{}
	var scores []nodeScore
	for _, name := range names {
		codes[name] = 2
		scores = append(scores, nodeScore{name, 1})
	}
	for _, hook := range hooks {
		nodes := names
		if !perNode[hook] {
			nodes = names[:1]
		}
		var calls []arguments
		for _, name := range nodes {
			calls = append(calls, arguments{hook, r.Pod, r.Pod, name, names, codes, scores})
		}
		steps = append(steps, calls)
	}
	return steps
}

func (s *server) prepare(spec *guestSpec, cold bool) (*benchResult, error) {
	b := &benchResult{
		Answers: map[string][]answer{},
		Imports: map[string]int{},
	}
	if cold {
		began := time.Now()
		m, err := compile(spec.Path, nil)
		if err != nil {
			return nil, err
		}
		b.Compile = time.Since(began)
		m.close()
	}
	m, err := s.module(spec.Path)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	b.plugin, err = newPlugin(m, spec, &s.cluster, nil)
	b.Instantiate = time.Since(began)
	return b, err
}

// rehearse runs one untimed cycle and notes its answers.
func (b *benchResult) rehearse(steps cycle) error {
	for _, calls := range steps {
		for i := range calls {
			r, hook := b.plugin.observe(&calls[i]), calls[i].Hook
			if failure := r.Trap + r.Panic; failure != "" {
				return errors.New(failure)
			}
			b.Answers[hook] = append(b.Answers[hook], answer{r.Code, r.Reason, r.Score})
			b.Logs += len(r.Logs)
			for name, count := range r.Imports {
				b.Imports[name] += count
			}
		}
	}
	b.plugin.record = nil
	return nil
}

// time runs one round. Every call must repeat the code and score that it gave in rehearsal.
func (b *benchResult) time(steps cycle, cycles int) error {
	answers := make([][]answer, len(steps))
	for step, calls := range steps {
		answers[step] = b.Answers[calls[0].Hook]
	}
	began := cpuTime()
	for range cycles {
		for step, calls := range steps {
			for i, expected := range answers[step][:len(calls)] {
				var r result
				b.plugin.call(&calls[i], &r)
				if r.Code != expected.Code || r.Score != expected.Score {
					return fmt.Errorf("%s changed its answer: %+v", calls[i].Hook, r)
				}
			}
		}
	}
	b.Rounds = append(b.Rounds, (cpuTime()-began)/time.Duration(cycles))
	return nil
}

// cpuTime is how long this thread has run. Unlike the wall clock, it stands still while a busy
// machine runs something else.
func cpuTime() time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now); err != nil {
		panic(err)
	}
	return time.Duration(now.Nano())
}
