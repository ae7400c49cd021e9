package main

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

// hostFunction is one import. Its parameters and results are all i32.
type hostFunction struct {
	parameters, results int
	run                 func(f *frame, memory api.Memory, stack []uint64)
}

func regionAt(memory api.Memory, stack []uint64) region {
	return region{memory, uint32(stack[0]), uint32(stack[1])}
}

// getter has the signature (buf, limit) -> length.
func getter(get func(f *frame, out region) int) hostFunction {
	return hostFunction{2, 1, func(f *frame, memory api.Memory, stack []uint64) {
		stack[0] = uint64(get(f, regionAt(memory, stack)))
	}}
}

// lookup has the signature (key, length, buf, limit), and returns a length if results is 1.
func lookup(results int, get func(c *cluster, key string, out region) int) hostFunction {
	return hostFunction{4, results, func(f *frame, memory api.Memory, stack []uint64) {
		key, out := regionAt(memory, stack).text(), regionAt(memory, stack[2:])
		stack[0] = uint64(get(f.plugin.cluster, key, out))
	}}
}

// setter has the signature (buf, length).
func setter(set func(f *frame, in region)) hostFunction {
	return hostFunction{2, 0, func(f *frame, memory api.Memory, stack []uint64) {
		set(f, regionAt(memory, stack))
	}}
}

var imports = map[string]map[string]hostFunction{
	"k8s.io/api": {
		"node": lookup(1, func(c *cluster, name string, out region) int {
			return out.putMessage(c.nodes[name])
		}),
		"nodeList": getter(func(f *frame, out region) int {
			return out.putMessage(f.plugin.cluster.nodeList())
		}),
	},
	"k8s.io/scheduler": {
		"get_config": getter(func(f *frame, out region) int {
			return out.putText(f.plugin.spec.Config)
		}),
		"currentPod": getter(func(f *frame, out region) int {
			return putPod(out, f.arguments.Pod)
		}),
		"targetPod": getter(func(f *frame, out region) int {
			return putPod(out, f.arguments.Target)
		}),
		"currentNodeName": getter(func(f *frame, out region) int {
			return out.putText(f.arguments.Node)
		}),
		"filteredNodeList": getter(func(f *frame, out region) int {
			return out.putJSON(append([]string{}, f.arguments.Nodes...))
		}),
		"nodeToStatusMap": getter(func(f *frame, out region) int {
			codes := map[string]int{}
			for name, code := range f.arguments.Codes {
				codes[name] = code
			}
			return out.putJSON(codes)
		}),
		"nodeScoreList": getter(func(f *frame, out region) int {
			scores := map[string]int64{}
			for _, s := range f.arguments.Scores {
				scores[s.Name] = s.Score
			}
			return out.putJSON(scores)
		}),
		"nodeImageStates": lookup(1, func(c *cluster, name string, out region) int {
			return out.putJSON(c.images[name])
		}),

		"result.status_reason":         setter(func(f *frame, in region) { f.result.Reason = in.text() }),
		"result.nominated_node_name":   setter(func(f *frame, in region) { f.result.Nominated = in.text() }),
		"result.node_names":            setter(func(f *frame, in region) { f.result.NodeNames = in.strings() }),
		"result.cluster_events":        setter(setClusterEvents),
		"result.normalized_score_list": setter(setNormalizedScores),

		"handle.eventrecorder.eventf": setter(eventf),
		"handle.reject_waiting_pod": lookup(0, func(c *cluster, uid string, out region) int {
			out.putFlag(c.waiting[uid] != nil)
			delete(c.waiting, uid)
			return 0
		}),
		"handle.get_waiting_pod": lookup(0, func(c *cluster, uid string, out region) int {
			if c.waiting[uid] == nil {
				out.putFlag(false)
			}
			return out.putMessage(c.waiting[uid])
		}),
	},
	"k8s.io/klog": {
		"severity": {0, 1, func(f *frame, _ api.Memory, stack []uint64) {
			stack[0] = api.EncodeI32(f.plugin.spec.LogSeverity)
		}},
		"log":  {3, 0, logPlain},
		"logs": {5, 0, logStructured},
	},
}

func putPod(out region, p *pod) int {
	if p == nil {
		return 0
	}
	return out.putMessage(&p.Pod)
}

func setClusterEvents(f *frame, in region) {
	f.result.ClusterEvents = nil
	for data := in.bytes(); len(data) >= 8; data = data[8:] {
		event := [2]uint32{binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:])}
		f.result.ClusterEvents = append(f.result.ClusterEvents, event)
	}
}

// setNormalizedScores lists the scores in Go's map order. The framework reads them by position.
func setNormalizedScores(f *frame, in region) {
	var scores map[string]int64
	in.decode(&scores)
	f.result.Scores = nil
	for name, score := range scores {
		f.result.Scores = append(f.result.Scores, nodeScore{name, score})
	}
}

func provideImports(ctx context.Context, runtime wazero.Runtime) error {
	for moduleName, functions := range imports {
		builder := runtime.NewHostModuleBuilder(moduleName)
		for name, function := range functions {
			run := func(ctx context.Context, caller api.Module, stack []uint64) {
				f := ctx.Value(frameKey{}).(*frame)
				if record := f.plugin.record; record != nil {
					record.Imports[name]++
				}
				function.run(f, caller.Memory(), stack)
			}
			parameters := slices.Repeat(narrow, function.parameters)
			results := slices.Repeat(narrow, function.results)
			builder.NewFunctionBuilder().
				WithGoModuleFunction(api.GoModuleFunc(run), parameters, results).
				Export(name)
		}
		if _, err := builder.Instantiate(ctx); err != nil {
			return err
		}
	}
	return nil
}
