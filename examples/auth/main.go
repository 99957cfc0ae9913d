// Auth runs the three parties of an OAuth login on loopback: an authorization
// server, an MCP server that trusts it, and a client. The client logs in to read
// notes, and again for a wider scope when it adds one.
//
//	go run ./examples/auth           # follows the login's redirect itself
//	go run ./examples/auth -browser  # logs in through your browser
package main

import (
	"context"
	"flag"
	"io"
	"log"
	"net/http/httptest"
	"os"

	"github.com/belay-mcp/belay/auth/browser"
)

func main() {
	useBrowser := flag.Bool("browser", false, "log in through the system's browser")
	flag.Parse()
	open := visit
	if *useBrowser {
		open = browser.Open
	}
	if err := run(context.Background(), os.Stdout, open); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, open opener) (err error) {
	// Each server has to know its own address before it can be built.
	issuer, server := httptest.NewUnstartedServer(nil), httptest.NewUnstartedServer(nil)
	defer issuer.Close()
	defer server.Close()
	issuerURL, serverURL := "http://"+issuer.Listener.Addr().String(), "http://"+server.Listener.Addr().String()

	if issuer.Config.Handler, err = newIssuer(issuerURL); err != nil {
		return err
	}
	if server.Config.Handler, err = newProtectedServer(serverURL, issuerURL); err != nil {
		return err
	}
	issuer.Start()
	server.Start()
	return runClient(ctx, out, serverURL+"/mcp", open)
}
