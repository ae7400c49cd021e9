package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// module is a compiled guest in a runtime of its own.
type module struct {
	runtime   wazero.Runtime
	compiled  wazero.CompiledModule
	instances int
}

// compile leaves everything else at wazero's defaults: a fake clock, fixed randomness, no files
// and no limits. The cache may be nil.
func compile(path string, cache wazero.CompilationCache) (_ *module, err error) {
	binary, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(true).WithCustomSections(true)
	if cache != nil {
		config = config.WithCompilationCache(cache)
	}
	ctx := context.Background()
	m := &module{runtime: wazero.NewRuntimeWithConfig(ctx, config)}
	defer func() {
		if err != nil {
			m.close()
		}
	}()
	if m.compiled, err = m.runtime.CompileModule(ctx, binary); err != nil {
		return nil, err
	}
	if m.compiled.ExportedMemories()["memory"] == nil {
		return nil, errors.New("the guest exports no memory")
	}
	if _, err = wasi_snapshot_preview1.Instantiate(ctx, m.runtime); err != nil {
		return nil, err
	}
	return m, provideImports(ctx, m.runtime)
}

func (m *module) close() { _ = m.runtime.Close(context.Background()) }

// instance is a started guest. A trap does not retire it.
type instance struct {
	number    int // from 1, in order of creation within its plugin
	wasm      api.Module
	functions map[string]api.Function
	stack     [1]uint64
	output    bytes.Buffer // stdout and stderr, shown only with a trap
}

func (m *module) instantiate(f *frame, args []string) (*instance, error) {
	m.instances++
	in := &instance{functions: map[string]api.Function{}}
	config := wazero.NewModuleConfig().
		WithName(strconv.Itoa(m.instances)).
		WithArgs(args...).
		WithStdout(&in.output).
		WithStderr(&in.output)
	var err error
	if in.wasm, err = m.runtime.InstantiateModule(f.context(), m.compiled, config); err != nil {
		return nil, fmt.Errorf("_start: %s\n%w", &in.output, err)
	}
	in.output.Reset()
	for name := range hooks {
		in.functions[name] = in.wasm.ExportedFunction(name)
	}
	return in, nil
}

func (in *instance) call(f *frame, name string) (uint64, error) {
	defer in.output.Reset()
	in.stack[0] = 0
	if err := in.functions[name].CallWithStack(f.context(), in.stack[:]); err != nil {
		return 0, fmt.Errorf("%s: %s\n%w", name, &in.output, err)
	}
	return in.stack[0], nil
}
