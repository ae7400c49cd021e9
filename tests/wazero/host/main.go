// Command wazerohost runs scheduler plugins the way kube-scheduler-wasm-extension does, flaws
// included, without the scheduler around them. docs/abi.md lists the behaviour it reproduces.
//
// It answers each JSON request on standard input with one line of JSON on standard output.
// tests/support/wazero.py is its client.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/tetratelabs/wazero"
)

// request has exactly one field set.
type request struct {
	Cluster *clusterRequest
	Load    *guestSpec
	Call    *callRequest
	Stats   *int
	Close   *int
	Bench   *benchRequest
}

type callRequest struct {
	Plugin int
	Calls  []arguments
}

type response struct {
	Result any    `json:"result"`
	Error  string `json:"error,omitempty"`
}

type server struct {
	cache   wazero.CompilationCache
	modules map[string]*module // by path, so that many configurations share one compilation
	plugins map[int]*plugin
	loads   int
	cluster cluster
}

func main() {
	cacheDir := flag.String("cache", "", "directory of wazero's compilation cache")
	flag.Parse()
	s := &server{modules: map[string]*module{}, plugins: map[int]*plugin{}}
	if *cacheDir != "" {
		var err error
		if s.cache, err = wazero.NewCompilationCacheWithDir(*cacheDir); err != nil {
			log.Fatal(err)
		}
	}
	if err := s.serve(os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func (s *server) serve(in io.Reader, out io.Writer) error {
	decoder, encoder := json.NewDecoder(in), json.NewEncoder(out)
	decoder.DisallowUnknownFields()
	for {
		var r request
		if err := decoder.Decode(&r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		result, err := s.handle(&r)
		reply := response{Result: result}
		if err != nil {
			reply = response{Error: err.Error()}
		}
		if err := encoder.Encode(reply); err != nil {
			return err
		}
	}
}

func (s *server) handle(r *request) (any, error) {
	switch {
	case r.Cluster != nil:
		s.cluster.replace(r.Cluster)
		return nil, nil
	case r.Load != nil:
		return s.load(r.Load)
	case r.Call != nil:
		return s.withPlugin(r.Call.Plugin, func(p *plugin) any {
			results := make([]*result, len(r.Call.Calls))
			for i := range results {
				results[i] = p.observe(&r.Call.Calls[i])
			}
			return results
		})
	case r.Stats != nil:
		return s.withPlugin(*r.Stats, func(p *plugin) any { return p.pool.stats() })
	case r.Close != nil:
		return s.withPlugin(*r.Close, func(p *plugin) any {
			p.pool.close()
			delete(s.plugins, *r.Close)
			return nil
		})
	case r.Bench != nil:
		return s.bench(r.Bench)
	}
	return nil, errors.New("empty request")
}

func (s *server) withPlugin(id int, use func(*plugin) any) (any, error) {
	p, ok := s.plugins[id]
	if !ok {
		return nil, fmt.Errorf("no plugin %d is loaded", id)
	}
	return use(p), nil
}

func (s *server) module(path string) (*module, error) {
	if m, ok := s.modules[path]; ok {
		return m, nil
	}
	m, err := compile(path, s.cache)
	if err == nil {
		s.modules[path] = m
	}
	return m, err
}

func (s *server) load(spec *guestSpec) (any, error) {
	m, err := s.module(spec.Path)
	if err != nil {
		return nil, err
	}
	start := newRecord()
	p, err := newPlugin(m, spec, &s.cluster, start)
	if err != nil {
		return nil, err
	}
	s.loads++
	s.plugins[s.loads] = p
	return map[string]any{"plugin": s.loads, "hooks": p.reachable(), "start": start}, nil
}
