package mcp

import (
	"math"
	"time"

	"github.com/belay-mcp/belay/internal/jsonrpc2"
	"github.com/belay-mcp/belay/internal/jsonscan"
	"github.com/belay-mcp/belay/internal/wire"
)

// The defaults of the options that bear these names.
const (
	DefaultGracePeriod         = 5 * time.Second
	DefaultMaxEventSize        = 16 << 20
	DefaultMaxLineLength       = 16 << 20
	DefaultMaxRequestBodyBytes = 4 << 20
	DefaultPageSize            = 1000
	DefaultStreamKeepAlive     = 30 * time.Second
)

// Limits bound what one session may cost. In each field zero means the default,
// and a negative value means no limit. An error that comes from one matches
// [ErrLimitExceeded].
type Limits struct {
	// MaxConcurrentRequests is how many handlers may run at once. As many requests
	// again may wait, and any more get [CodeUnavailable]. The default is 1,024.
	MaxConcurrentRequests int
	// MaxDepth is how deeply JSON may nest. The default is 1,000, and the most 10,000.
	MaxDepth int
	// MaxBatch is how many messages a batch may hold. The default is 1,000.
	MaxBatch int
	// MaxUnwrittenBytes is how much may be queued for one stream. Past it a handler
	// waits for room, and a broadcast closes the stream. The default is 32 MiB.
	MaxUnwrittenBytes int
	// WriteStallTimeout closes a stream whose peer has read nothing for that long
	// while there was something to read. The default is 30 seconds.
	WriteStallTimeout time.Duration
	// MaxListPages is how many pages a client's iterator follows. The default is 10,000.
	MaxListPages int
}

// setting applies the convention of options: zero is the default, and negative is
// whatever stands for no limit.
func setting[T int | int64 | time.Duration](value, byDefault, unlimited T) T {
	switch {
	case value == 0:
		return byDefault
	case value < 0:
		return unlimited
	}
	return value
}

func (l Limits) forTransport() wire.Limits {
	w := wire.DefaultLimits()
	w.MaxDepth = min(setting(l.MaxDepth, w.MaxDepth, jsonscan.Deepest), jsonscan.Deepest)
	w.MaxBatch = setting(l.MaxBatch, w.MaxBatch, math.MaxInt)
	w.Outbox.MaxBytes = setting(l.MaxUnwrittenBytes, w.Outbox.MaxBytes, 0)
	w.Outbox.Stall = setting(l.WriteStallTimeout, w.Outbox.Stall, 0)
	return w
}

func (l Limits) forEngine(grace time.Duration) jsonrpc2.Options {
	return jsonrpc2.Options{
		MaxHandlers: setting(l.MaxConcurrentRequests, 1024, math.MaxInt),
		Grace:       setting(grace, DefaultGracePeriod, -1),
	}
}

func (l Limits) listPages() int { return setting(l.MaxListPages, 10_000, math.MaxInt) }
