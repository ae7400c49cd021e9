package main

import (
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	corehelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"
)

type podAndNode struct {
	Pod  v1.Pod
	Node v1.Node
}

func quantity(args struct{ Text string }) (any, error) {
	q, err := resource.ParseQuantity(args.Text)
	if err != nil {
		return nil, err
	}
	exact, rounded := q.DeepCopy(), q.DeepCopy()
	rounded.RoundUp(resource.Milli)
	return map[string]any{
		"text":    q.String(),
		"exact":   exact.AsDec().String(),
		"value":   q.Value(),
		"milli":   q.MilliValue(),
		"rounded": rounded.String(),
	}, nil
}

func arithmetic(args struct {
	A, B   resource.Quantity
	Factor int64
}) (any, error) {
	sum, difference, product := args.A.DeepCopy(), args.A.DeepCopy(), args.A.DeepCopy()
	sum.Add(args.B)
	difference.Sub(args.B)
	product.Mul(args.Factor)
	return map[string]any{
		"sum":        sum.String(),
		"difference": difference.String(),
		"product":    product.String(),
		"order":      args.A.Cmp(args.B),
	}, nil
}

// marshal returns the protobuf of a JSON object, and the JSON of what Go reads back from it.
func marshal(args struct {
	Kind   string
	Object json.RawMessage
}) (any, error) {
	type message interface {
		Marshal() ([]byte, error)
		Unmarshal([]byte) error
	}
	var sent, received message = &v1.Pod{}, &v1.Pod{}
	if args.Kind == "Node" {
		sent, received = &v1.Node{}, &v1.Node{}
	}
	if err := json.Unmarshal(args.Object, sent); err != nil {
		return nil, err
	}
	data, err := sent.Marshal()
	if err != nil {
		return nil, err
	}
	return map[string]any{"protobuf": data, "object": received}, received.Unmarshal(data)
}

func yamlToJSON(args struct{ Text string }) (any, error) {
	data, err := yaml.YAMLToJSON([]byte(args.Text))
	return json.RawMessage(data), err
}

func requests(args struct{ Pod v1.Pod }) (any, error) {
	return resourcehelper.PodRequests(&args.Pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: true,
		InPlacePodLevelResourcesVerticalScalingEnabled: true,
	}), nil
}

// untolerated returns the indexes of the taints that the pod does not tolerate.
func untolerated(args podAndNode) (any, error) {
	indexes := []int{}
	for i, taint := range args.Node.Spec.Taints {
		if !corehelper.TolerationsTolerateTaint(klog.Background(), args.Pod.Spec.Tolerations, &taint, false) {
			indexes = append(indexes, i)
		}
	}
	return indexes, nil
}

func labelSelector(args struct {
	Selector *metav1.LabelSelector
	Labels   labels.Set
}) (any, error) {
	selector, err := metav1.LabelSelectorAsSelector(args.Selector)
	if err != nil {
		return nil, err
	}
	return selector.Matches(args.Labels), nil
}

func requiredAffinity(args podAndNode) (any, error) {
	// The scheduler ignores the error too: an invalid term just does not match.
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(&args.Pod).Match(&args.Node)
	return matches, nil
}

func preferredAffinity(args podAndNode) (any, error) {
	preferred := args.Pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(preferred)
	if err != nil {
		return nil, err
	}
	return terms.Score(&args.Node), nil
}
