package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero/api"
)

// hook describes one export of the ABI.
type hook struct {
	results []api.ValueType
	// group is the main hook that makes the scheduler call this one. Empty means always.
	group string
	// partner is an export that the host cannot tell from this one: with either, it calls both.
	partner string
	// binding hooks run on the instance that the pod holds, not on the scheduling one.
	binding bool
}

var (
	narrow = []api.ValueType{api.ValueTypeI32}
	wide   = []api.ValueType{api.ValueTypeI64}
)

var hooks = map[string]hook{
	"enqueue":        {},
	"prefilter":      {results: narrow},
	"addpod":         {results: narrow, partner: "removepod"},
	"removepod":      {results: narrow, partner: "addpod"},
	"filter":         {results: narrow, group: "filter"},
	"postfilter":     {results: wide, group: "filter"},
	"prescore":       {results: narrow, group: "score"},
	"score":          {results: wide, group: "score"},
	"normalizescore": {results: narrow, group: "score"},
	"reserve":        {results: narrow, group: "reserve", partner: "unreserve"},
	"unreserve":      {group: "reserve", partner: "reserve"},
	"permit":         {results: wide, group: "permit"},
	"prebind":        {results: narrow, group: "bind", binding: true},
	"bind":           {results: narrow, group: "bind", binding: true},
	"postbind":       {group: "bind", binding: true},
}

var groups = []string{"filter", "score", "reserve", "permit", "bind"}

// acceptedGroups are the 23 sets of main hooks that the host loads, by their initials.
var acceptedGroups = strings.Fields(`
	f s r p b
	fs fr fp fb sr sp sb rb pb
	fsr fsp fsb srb spb rpb
	fsrb fspb
	fsrpb`)

// hookSet holds the hooks that the host believes a guest to export.
type hookSet map[string]bool

// detectHooks checks signatures and the mask. If only is not nil, other exports are ignored.
func detectHooks(exports map[string]api.FunctionDefinition, only []string) (hookSet, error) {
	found := hookSet{}
	for name, definition := range exports {
		h, isHook := hooks[name]
		if !isHook || only != nil && !slices.Contains(only, name) {
			continue
		}
		if len(definition.ParamTypes()) > 0 || !slices.Equal(definition.ResultTypes(), h.results) {
			return nil, fmt.Errorf("export %s has the wrong signature", name)
		}
		found[name] = true
		if h.partner != "" {
			found[h.partner] = true
		}
	}
	initials := ""
	for _, group := range groups {
		if found[group] {
			initials += group[:1]
		}
	}
	if !slices.Contains(acceptedGroups, initials) && !(len(found) == 1 && found["prefilter"]) {
		return nil, errors.New("the mask refuses this set of exports")
	}
	return found, nil
}

// registered reports whether the scheduler calls the plugin at this hook, exported or not.
func (s hookSet) registered(name string) bool {
	h, isHook := hooks[name]
	return isHook && (h.group == "" || s[h.group])
}
