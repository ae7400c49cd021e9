package main

import "context"

// pool lends instances: one to the scheduling cycle, and one to each pod that is binding.
// It grows on demand and never shrinks.
type pool struct {
	all        []*instance
	idle       []*instance // first in, first out
	scheduling *instance
	binding    map[string]*instance // by pod UID
	create     func() (*instance, error)
}

func (p *pool) take() (*instance, error) {
	if len(p.idle) > 0 {
		in := p.idle[0]
		p.idle = p.idle[1:]
		return in, nil
	}
	in, err := p.create()
	if err == nil {
		p.all = append(p.all, in)
		in.number = len(p.all)
	}
	return in, err
}

func (p *pool) forScheduling() (_ *instance, err error) {
	if p.scheduling == nil {
		p.scheduling, err = p.take()
	}
	return p.scheduling, err
}

func (p *pool) endScheduling() {
	p.idle, p.scheduling = append(p.idle, p.scheduling), nil
}

// forBinding gives a pod that holds no instance the scheduling one, whichever pod that serves.
func (p *pool) forBinding(uid string) *instance {
	if p.binding[uid] == nil {
		if p.scheduling == nil {
			panic("no instance for a binding pod")
		}
		p.binding[uid], p.scheduling = p.scheduling, nil
	}
	return p.binding[uid]
}

func (p *pool) endBinding(uid string) {
	if in := p.binding[uid]; in != nil {
		delete(p.binding, uid)
		p.idle = append(p.idle, in)
	}
}

type poolStats struct {
	Binding int      `json:"binding"`
	Memory  []uint32 `json:"memory"` // bytes, one entry per instance
}

func (p *pool) stats() poolStats {
	stats := poolStats{Binding: len(p.binding)}
	for _, in := range p.all {
		stats.Memory = append(stats.Memory, in.wasm.Memory().Size())
	}
	return stats
}

func (p *pool) close() {
	for _, in := range p.all {
		_ = in.wasm.Close(context.Background())
	}
}
