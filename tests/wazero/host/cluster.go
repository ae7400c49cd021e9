package main

import (
	"encoding/json"

	v1 "k8s.io/api/core/v1"
)

// pod and node arrive either as a JSON manifest or as protobuf in a base64 string. Either way
// they are held as API types, so that every fetch pays for marshalling as it does in a scheduler.
type (
	pod  struct{ v1.Pod }
	node struct{ v1.Node }
)

func (p *pod) UnmarshalJSON(data []byte) error  { return decodeObject(data, &p.Pod) }
func (n *node) UnmarshalJSON(data []byte) error { return decodeObject(data, &n.Node) }

func decodeObject(data []byte, into interface{ Unmarshal([]byte) error }) error {
	if data[0] != '"' {
		return json.Unmarshal(data, into)
	}
	var wire []byte
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	return into.Unmarshal(wire)
}

type clusterRequest struct {
	Nodes   []*node
	Waiting []*pod
}

// imageState has the JSON form of the framework's ImageStateSummary in a snapshot.
type imageState struct {
	Size     int64
	NumNodes int
	Nodes    map[string]struct{}
}

// cluster is the scheduler's snapshot, and the pods waiting at Permit.
type cluster struct {
	names   []string
	nodes   map[string]*v1.Node
	images  map[string]map[string]*imageState // by node, then by image
	waiting map[string]*v1.Pod                // by UID
}

func (c *cluster) replace(r *clusterRequest) {
	*c = cluster{
		nodes:   map[string]*v1.Node{},
		images:  map[string]map[string]*imageState{},
		waiting: map[string]*v1.Pod{},
	}
	shared := map[string]*imageState{} // the first node to report an image decides its size
	for _, n := range r.Nodes {
		own := map[string]*imageState{}
		for _, image := range n.Status.Images {
			for _, name := range image.Names {
				if shared[name] == nil {
					shared[name] = &imageState{Size: image.SizeBytes}
				}
				if own[name] == nil {
					own[name] = shared[name]
					own[name].NumNodes++
				}
			}
		}
		c.names = append(c.names, n.Name)
		c.nodes[n.Name], c.images[n.Name] = &n.Node, own
	}
	for _, p := range r.Waiting {
		c.waiting[string(p.UID)] = &p.Pod
	}
}

func (c *cluster) nodeList() *v1.NodeList {
	list := &v1.NodeList{Items: make([]v1.Node, len(c.names))}
	for i, name := range c.names {
		list.Items[i] = *c.nodes[name]
	}
	return list
}
