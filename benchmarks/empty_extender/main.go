// A scheduler extender that decides nothing: it passes every node, scores each 0, and binds.
// A scheduler's pace with it is the most that any extender with these verbs can reach.
package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
)

type nodes struct{ NodeNames []string }

type priority struct {
	Host  string
	Score int64
}

type binding struct{ PodName, PodNamespace, PodUID, Node string }

type apiServer struct {
	client     *http.Client
	url, token string
}

func (api apiServer) bind(pod binding) (any, error) {
	body, err := json.Marshal(map[string]map[string]string{
		"metadata": {"name": pod.PodName, "uid": pod.PodUID},
		"target":   {"kind": "Node", "name": pod.Node},
	})
	if err != nil {
		return nil, err
	}
	url := fmt.Sprintf("%s/api/v1/namespaces/%s/pods/%s/binding", api.url, pod.PodNamespace, pod.PodName)
	request, err := http.NewRequest("POST", url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+api.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := api.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusCreated {
		return nil, fmt.Errorf("%s: %s", response.Status, answer)
	}
	return struct{}{}, err
}

func filter(given nodes) (any, error) { return given, nil }

func score(given nodes) (any, error) {
	scores := make([]priority, len(given.NodeNames))
	for i, name := range given.NodeNames {
		scores[i].Host = name
	}
	return scores, nil
}

func handle[Args any](path string, verb func(Args) (any, error)) {
	http.HandleFunc(path, func(writer http.ResponseWriter, request *http.Request) {
		var args Args
		var answer any
		err := json.NewDecoder(request.Body).Decode(&args)
		if err == nil {
			answer, err = verb(args)
		}
		if err == nil {
			err = json.NewEncoder(writer).Encode(answer)
		}
		if err != nil {
			log.Fatalf("%s: %v", path, err)
		}
	})
}

func main() {
	listen := flag.String("listen", "", "the address to listen on")
	url := flag.String("api-server", "", "the API server's URL; its token is in $TOKEN")
	caFile := flag.String("ca-file", "", "the API server's certificate authority")
	flag.Parse()
	pem, err := os.ReadFile(*caFile)
	if err != nil {
		log.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	api := apiServer{&http.Client{Transport: transport}, *url, os.Getenv("TOKEN")}
	handle("/filter", filter)
	handle("/score", score)
	handle("/bind", api.bind)
	log.Fatal(http.ListenAndServe(*listen, nil))
}
