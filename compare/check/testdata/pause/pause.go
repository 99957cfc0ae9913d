package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

// This file is compiled into the examples that call their own server and then exit. It
// stops the example's client at its first call, and prints where the server is.
func init() {
	http.DefaultTransport.(*http.Transport).Proxy = func(req *http.Request) (*url.URL, error) {
		if req.GetBody == nil {
			return nil, nil
		}
		body, err := req.GetBody()
		if err != nil {
			return nil, err
		}
		text, err := io.ReadAll(body)
		if bytes.Contains(text, []byte(`"tools/call"`)) {
			fmt.Printf("paused at %s with %q\n", req.URL, req.Header.Get("Authorization"))
			time.Sleep(time.Hour)
		}
		return nil, err
	}
}
