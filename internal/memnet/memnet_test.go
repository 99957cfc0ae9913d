package memnet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/internal/memnet"
)

// Each test runs in a bubble, which fails it if a goroutine is left or stuck.

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func withConns(t *testing.T, test func(t *testing.T, client, server net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		l := memnet.Listen()
		defer l.Close()
		client, err := l.Dial(t.Context())
		check(t, err)
		defer client.Close()
		server, err := l.Accept()
		check(t, err)
		defer server.Close()
		test(t, client, server)
	})
}

func TestWriteBlocksWhenFull(t *testing.T) {
	withConns(t, func(t *testing.T, client, _ net.Conn) {
		began := time.Now()
		check(t, client.SetDeadline(began.Add(time.Minute)))
		n, err := client.Write(make([]byte, memnet.BufferSize+1))
		if ne, ok := errors.AsType[net.Error](err); !ok || !ne.Timeout() || n != memnet.BufferSize || time.Since(began) != time.Minute {
			t.Errorf("wrote %d bytes in %v: %v", n, time.Since(began), err)
		}
	})
}

func TestConcurrentWritesStayWhole(t *testing.T) {
	withConns(t, func(t *testing.T, client, server net.Conn) {
		const size = 3 * memnet.BufferSize
		for _, b := range []byte("ab") {
			go func() { _, _ = client.Write(bytes.Repeat([]byte{b}, size)) }()
		}
		for range 2 {
			got := make([]byte, size)
			_, err := io.ReadFull(server, got)
			check(t, err)
			if bytes.Count(got, got[:1]) != size {
				t.Error("two writes were interleaved")
			}
		}
	})
}

func TestDeadlineMovesUnderPendingRead(t *testing.T) {
	withConns(t, func(t *testing.T, client, server net.Conn) {
		began := time.Now()
		check(t, client.SetReadDeadline(began.Add(2*time.Second)))
		time.AfterFunc(time.Second, func() { _ = client.SetReadDeadline(time.Time{}) })
		time.AfterFunc(time.Hour, func() { _ = client.SetReadDeadline(began) })
		_, err := client.Read(make([]byte, 1))
		wantError(t, err, os.ErrDeadlineExceeded)
		if waited := time.Since(began); waited != time.Hour {
			t.Errorf("waited %v", waited)
		}
		check(t, client.SetReadDeadline(time.Time{}))
		_, err = io.WriteString(server, "x")
		check(t, err)
		_, err = client.Read(make([]byte, 1))
		check(t, err)
	})
}

func TestClose(t *testing.T) {
	withConns(t, func(t *testing.T, client, server net.Conn) {
		_, err := io.WriteString(client, "bye")
		check(t, err)
		time.AfterFunc(time.Second, func() { client.Close() })
		_, err = server.Write(make([]byte, 2*memnet.BufferSize))
		wantError(t, err, syscall.EPIPE)
		if got, err := io.ReadAll(server); string(got) != "bye" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
		_, err = client.Read(make([]byte, 1))
		wantError(t, err, net.ErrClosed)
	})
}

func TestCloseWrite(t *testing.T) {
	withConns(t, func(t *testing.T, client, server net.Conn) {
		check(t, client.(interface{ CloseWrite() error }).CloseWrite())
		_, err := server.Read(make([]byte, 1))
		wantError(t, err, io.EOF)
		_, err = io.WriteString(server, "x")
		check(t, err)
		_, err = client.Read(make([]byte, 1))
		check(t, err)
	})
}

func TestListener(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memnet.Listen()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		unaccepted, err := l.Dial(ctx)
		for err == nil {
			_, err = l.Dial(ctx)
		}
		wantError(t, err, context.DeadlineExceeded)
		check(t, l.Close())
		_, err = unaccepted.Read(make([]byte, 1))
		wantError(t, err, io.EOF)
		_, err = l.Dial(t.Context())
		wantError(t, err, syscall.ECONNREFUSED)
		_, err = l.Accept()
		wantError(t, err, net.ErrClosed)
	})
}

func TestServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memnet.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "http://%v", r.Context().Value(http.LocalAddrContextKey))
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}))
		s.Config.ReadHeaderTimeout = time.Minute
		resp, err := s.Client().Get(s.URL)
		check(t, err)
		defer resp.Body.Close()

		began := time.Now()
		silent, err := s.Dial(t.Context())
		check(t, err)
		if _, err := io.ReadAll(silent); err != nil || time.Since(began) != time.Minute {
			t.Errorf("a silent connection ended after %v: %v", time.Since(began), err)
		}

		s.Close()
		s.Close()
		if got, _ := io.ReadAll(resp.Body); string(got) != s.URL || !strings.HasPrefix(s.URL, "http://127.0.0.1:") {
			t.Errorf("got %q from %s", got, s.URL)
		}
		_, err = s.Dial(t.Context())
		wantError(t, err, syscall.ECONNREFUSED)
	})
}
