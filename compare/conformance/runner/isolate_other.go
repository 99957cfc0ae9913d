//go:build !linux

package main

import "errors"

var errNoNamespaces = errors.New("the suite needs a network namespace, which only Linux has")

func runIsolated(string) error { return errNoNamespaces }

func requireLoopbackAlone() error { return errNoNamespaces }
