package main

import (
	"fmt"
	"slices"
	"sync"
)

const codeError = 1

// guestSpec is a pluginConfig entry.
type guestSpec struct {
	Path        string
	Config      string
	Args        []string
	LogSeverity int32
	// Exports hides every other hook, so that one compilation serves for many sets of exports.
	Exports []string
}

// arguments name a hook and what the framework would pass to it.
type arguments struct {
	Hook   string
	Pod    *pod
	Target *pod           // addpod, removepod
	Node   string         // the hooks that concern one node
	Nodes  []string       // prescore
	Codes  map[string]int // postfilter
	Scores []nodeScore    // normalizescore
}

type nodeScore struct {
	Name  string `json:"name"`
	Score int64  `json:"score"`
}

// result is what the framework gets back from a hook, and how it came about.
type result struct {
	Code          int32       `json:"code"`
	Reason        string      `json:"reason"`
	Score         int32       `json:"score"`
	Mode          int32       `json:"mode"`
	TimeoutMillis uint32      `json:"timeout_ms"`
	Nominated     string      `json:"nominated"`
	NodeNames     []string    `json:"node_names"` // nil means every node
	ClusterEvents [][2]uint32 `json:"cluster_events"`
	Scores        []nodeScore `json:"scores"`

	Instance int    `json:"instance"` // 0 if the hook is not exported
	Trap     string `json:"trap"`
	Panic    string `json:"panic"` // this call would have ended the scheduler
	*record
}

type plugin struct {
	spec    *guestSpec
	hooks   hookSet
	cluster *cluster
	mutex   sync.Mutex
	pool    pool
	// record takes note of what the guest does. It is nil while a benchmark is timed.
	record *record
}

func newPlugin(m *module, spec *guestSpec, c *cluster, start *record) (*plugin, error) {
	found, err := detectHooks(m.compiled.ExportedFunctions(), spec.Exports)
	if err != nil {
		return nil, err
	}
	p := &plugin{spec: spec, hooks: found, cluster: c, record: start}
	p.pool = pool{
		binding: map[string]*instance{},
		create:  func() (*instance, error) { return m.instantiate(&frame{plugin: p}, spec.Args) },
	}
	if _, err := p.pool.forScheduling(); err != nil {
		return nil, err
	}
	p.pool.endScheduling()
	return p, nil
}

// reachable lists the exports that the scheduler can call.
func (p *plugin) reachable() (names []string) {
	for name := range p.hooks {
		if p.hooks.registered(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// observe calls a hook, records what the guest does, and turns a panic into part of the result.
func (p *plugin) observe(args *arguments) (r *result) {
	p.record = newRecord()
	r = &result{record: p.record}
	defer func() {
		if cause := recover(); cause != nil {
			r.Panic = fmt.Sprint(cause)
		}
	}()
	p.call(args, r)
	return r
}

// call runs one hook on the instance that the real host would choose.
func (p *plugin) call(args *arguments, r *result) {
	if !p.hooks.registered(args.Hook) {
		panic("the scheduler never calls this plugin at " + args.Hook)
	}
	if !p.hooks[args.Hook] {
		r.Scores = args.Scores
		return // with Success, even from postfilter, and with the pool as it was
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()

	var in *instance
	var err error
	if hooks[args.Hook].binding {
		in = p.pool.forBinding(string(args.Pod.UID))
	} else if in, err = p.pool.forScheduling(); err != nil {
		panic(err)
	}
	r.Instance = in.number
	value, err := in.call(&frame{plugin: p, arguments: args, result: r}, args.Hook)
	if err != nil {
		*r = result{Code: codeError, Trap: err.Error(), Instance: in.number, record: r.record}
	} else {
		r.unpack(args, value)
	}

	switch args.Hook {
	case "enqueue":
		if err != nil {
			panic(err)
		}
		p.pool.endScheduling()
	case "normalizescore":
		if len(r.Scores) != len(args.Scores) {
			panic(fmt.Sprintf("%d scores came back for %d nodes", len(r.Scores), len(args.Scores)))
		}
	case "permit":
		p.pool.forBinding(string(args.Pod.UID)) // whatever the answer was
	case "unreserve", "postbind":
		p.pool.endBinding(string(args.Pod.UID))
	}
}

func (r *result) unpack(args *arguments, value uint64) {
	high, low := int32(value>>32), int32(value)
	r.Code = low
	switch args.Hook {
	case "score":
		r.Score = high
	case "postfilter":
		r.Mode = high
	case "permit":
		r.Code, r.TimeoutMillis = high, uint32(low)
	case "normalizescore":
		if len(r.Scores) == 0 {
			r.Scores = args.Scores
		}
	}
}
