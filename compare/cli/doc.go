// Package cli tests the built belay program against servers from npm, and as users get
// it and its library: by the go command, outside the checkout.
package cli
