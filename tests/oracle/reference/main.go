// Command reference answers questions with Kubernetes' own Go modules, for the tests beside it.
//
// Each line of standard input is {"op": NAME, "args": {...}}. Each line of standard output is
// {"result": ...} or {"error": TEXT}.
package main

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
)

type operation func(args json.RawMessage) (any, error)

// takes adapts a function of typed arguments to an operation.
func takes[Args any](answer func(Args) (any, error)) operation {
	return func(raw json.RawMessage) (any, error) {
		var args Args
		if err := json.Unmarshal(raw, &args); err != nil {
			return nil, err
		}
		return answer(args)
	}
}

var operations = map[string]operation{
	"quantity":          takes(quantity),
	"arithmetic":        takes(arithmetic),
	"marshal":           takes(marshal),
	"yaml":              takes(yamlToJSON),
	"requests":          takes(requests),
	"untolerated":       takes(untolerated),
	"labelSelector":     takes(labelSelector),
	"requiredAffinity":  takes(requiredAffinity),
	"preferredAffinity": takes(preferredAffinity),
}

func main() {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var request struct {
			Op   string
			Args json.RawMessage
		}
		if err := in.Decode(&request); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		answer, ok := operations[request.Op]
		if !ok {
			log.Fatalf("unknown operation %q", request.Op)
		}
		result, err := answer(request.Args)
		reply := map[string]any{"result": result}
		if err != nil {
			reply = map[string]any{"error": err.Error()}
		}
		if err := out.Encode(reply); err != nil {
			log.Fatal(err)
		}
	}
}
