// Command schema prints the facts about Pod and Node that kubesched needs: JSON names,
// protobuf numbers, types, pointers and inlining. It finds them by reflection on k8s.io/api.
//
// Run generate.py, which calls this program, rather than running it directly.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"reflect"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

type field struct {
	// Name is the JSON key. An inlined message has none: its fields are its parent's keys.
	Name   string `json:"name,omitempty"`
	Number int    `json:"number"`
	Type   string `json:"type"`
	// Shape is "pointer", "list", "map" or "inline", and absent for a plain value.
	Shape string `json:"shape,omitempty"`
}

// leaves are the structs whose JSON form is not their fields.
var leaves = map[reflect.Type]string{
	reflect.TypeFor[resource.Quantity]():  "quantity",
	reflect.TypeFor[metav1.Time]():        "time",
	reflect.TypeFor[intstr.IntOrString](): "int-or-string",
	reflect.TypeFor[metav1.FieldsV1]():    "json",
}

type schema struct {
	types    map[string]reflect.Type
	messages map[string][]field
}

// typeName names t in the schema, adding it and all it reaches if it is a message.
func (s *schema) typeName(t reflect.Type) string {
	if name, ok := leaves[t]; ok {
		return name
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		log.Fatalf("%v has a JSON form of its own: add it to leaves", t)
	}
	switch t.Kind() {
	case reflect.String, reflect.Bool, reflect.Int32, reflect.Int64:
		return t.Kind().String()
	case reflect.Struct:
		s.addMessage(t)
		return t.Name()
	}
	log.Fatalf("%v has no schema type", t)
	return ""
}

func (s *schema) addMessage(t reflect.Type) {
	if seen, ok := s.types[t.Name()]; ok {
		if seen != t {
			log.Fatalf("%v and %v share a name", seen, t)
		}
		return
	}
	s.types[t.Name()] = t
	fields := []field{}
	for i := range t.NumField() {
		// apiVersion and kind travel outside the protobuf message.
		if f := t.Field(i); f.Type != reflect.TypeFor[metav1.TypeMeta]() {
			fields = append(fields, s.describe(t, f))
		}
	}
	slices.SortFunc(fields, func(a, b field) int { return a.Number - b.Number })
	s.messages[t.Name()] = fields
}

func (s *schema) describe(owner reflect.Type, f reflect.StructField) field {
	_, rest, _ := strings.Cut(f.Tag.Get("protobuf"), ",")
	digits, _, _ := strings.Cut(rest, ",")
	number, err := strconv.Atoi(digits)
	if err != nil {
		log.Fatalf("%v.%s has no protobuf number", owner, f.Name)
	}
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	element, shape := f.Type, ""
	switch {
	case name == "":
		shape = "inline"
	case f.Type.Kind() == reflect.Pointer:
		element, shape = f.Type.Elem(), "pointer"
	case f.Type.Kind() == reflect.Slice:
		element, shape = f.Type.Elem(), "list"
	case f.Type.Kind() == reflect.Map:
		element, shape = f.Type.Elem(), "map"
	}
	return field{Name: name, Number: number, Type: s.typeName(element), Shape: shape}
}

func apiVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == "k8s.io/api" {
				return module.Version
			}
		}
	}
	log.Fatal("the build records no version of k8s.io/api")
	return ""
}

func main() {
	s := schema{types: map[string]reflect.Type{}, messages: map[string][]field{}}
	s.addMessage(reflect.TypeFor[v1.Pod]())
	s.addMessage(reflect.TypeFor[v1.Node]())

	// One field a line, so that an upgrade reads well as a diff.
	var messages []string
	for _, name := range slices.Sorted(maps.Keys(s.messages)) {
		var lines []string
		for _, f := range s.messages[name] {
			line, err := json.Marshal(f)
			if err != nil {
				log.Fatal(err)
			}
			lines = append(lines, "\n      "+string(line))
		}
		messages = append(messages, fmt.Sprintf("    %q: [%s\n    ]", name, strings.Join(lines, ",")))
	}
	fmt.Printf("{\n  \"generated\": \"by sdk/schema/generate.py; do not edit\",\n")
	fmt.Printf("  \"source\": \"k8s.io/api %s\",\n", apiVersion())
	fmt.Printf("  \"messages\": {\n%s\n  }\n}\n", strings.Join(messages, ",\n"))
}
