package otelmcp_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/belay-mcp/belay/internal/memnet"
	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/otelmcp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	legacy = "2025-11-25"
	modern = "2026-07-28"
)

// A world is a client and a server that report to one OpenTelemetry SDK.
type world struct {
	*testing.T
	server  *mcp.Server
	client  *mcp.Client
	opts    otelmcp.Options
	tracer  trace.Tracer
	spans   *tracetest.SpanRecorder
	metrics *sdkmetric.ManualReader
	wrap    func(http.Handler) http.Handler
}

type words struct {
	Text string `json:"text,omitempty"`
}

func inWorld(t *testing.T, opts otelmcp.Options, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, spans: tracetest.NewSpanRecorder(), metrics: sdkmetric.NewManualReader()}
		opts.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(w.spans))
		opts.MeterProvider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(w.metrics))
		w.opts, w.tracer = opts, opts.TracerProvider.Tracer("test")
		w.server = mcp.NewServer(&mcp.Implementation{Name: "server"}, &mcp.ServerOptions{Logger: slog.New(slog.DiscardHandler)})
		w.client = mcp.NewClient(&mcp.Implementation{Name: "client"}, nil)
		w.addTool("echo", func(context.Context, *mcp.CallToolRequest) error { return nil })
		otelmcp.InstrumentServer(w.server, &opts)
		otelmcp.InstrumentClient(w.client, &opts)
		test(w)
	})
}

func (w *world) addTool(name string, run func(context.Context, *mcp.CallToolRequest) error) {
	mcp.AddTool(w.server, &mcp.Tool{Name: name}, func(ctx context.Context, req *mcp.CallToolRequest, in words) (*mcp.CallToolResult, words, error) {
		return nil, in, run(ctx, req)
	})
}

func (w *world) connect(version string) *mcp.ClientSession {
	w.Helper()
	var h http.Handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return w.server }, &mcp.StreamableHTTPOptions{AllRevisions: true})
	if w.wrap != nil {
		h = w.wrap(h)
	}
	site := memnet.NewServer(h)
	w.Cleanup(site.Close)
	transport := &mcp.StreamableClientTransport{Endpoint: site.URL, HTTPClient: site.Client()}
	cs, err := w.client.Connect(w.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	w.must(err)
	w.Cleanup(func() { w.must(cs.Close()) })
	return cs
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

var errToolFailed = errors.New("the result has IsError set")

func call(ctx context.Context, cs *mcp.ClientSession, tool string) error {
	res, err := cs.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: words{"hunter2"}})
	if err == nil && res.IsError {
		return errToolFailed
	}
	return err
}

// span returns the one span that has ended with the given kind and name.
func (w *world) span(kind trace.SpanKind, name string) sdktrace.ReadOnlySpan {
	w.Helper()
	synctest.Wait()
	var found []sdktrace.ReadOnlySpan
	var all []string
	for _, s := range w.spans.Ended() {
		all = append(all, s.SpanKind().String()+": "+s.Name())
		if s.SpanKind() == kind && s.Name() == name {
			found = append(found, s)
		}
	}
	if len(found) != 1 {
		w.Fatalf("%d %s spans are named %q among %q", len(found), kind, name, all)
	}
	return found[0]
}

// want maps attributes to their values, or to "" if they must be absent.
type want map[attribute.Key]string

func (want want) match(attrs attribute.Set) bool {
	for key, text := range want {
		if value, has := attrs.Value(key); has != (text != "") || has && value.String() != text {
			return false
		}
	}
	return true
}

func (w *world) check(s sdktrace.ReadOnlySpan, want want) {
	w.Helper()
	if attrs := attribute.NewSet(s.Attributes()...); !want.match(attrs) {
		w.Errorf("%s span %q has %s, want %q", s.SpanKind(), s.Name(), attrs.Encoded(attribute.DefaultEncoder()), want)
	}
}

// A total sums the series of a metric that match.
type total struct {
	series, count int
	seconds       float64
}

func (w *world) total(name string, want want) (sum total) {
	w.Helper()
	synctest.Wait()
	var data metricdata.ResourceMetrics
	w.must(w.metrics.Collect(w.Context(), &data))
	for _, m := range data.ScopeMetrics[0].Metrics {
		if histogram, ok := m.Data.(metricdata.Histogram[float64]); ok && m.Name == name {
			for _, p := range histogram.DataPoints {
				if want.match(p.Attributes) {
					sum = total{sum.series + 1, sum.count + int(p.Count), sum.seconds + p.Sum}
				}
			}
		}
		if counter, ok := m.Data.(metricdata.Sum[int64]); ok && m.Name == name {
			for _, p := range counter.DataPoints {
				if want.match(p.Attributes) {
					sum = total{sum.series + 1, sum.count + int(p.Value), 0}
				}
			}
		}
	}
	return sum
}

func (w *world) checkTotal(name string, want want, wantTotal total) {
	w.Helper()
	if got := w.total(name, want); got != wantTotal {
		w.Errorf("%s%q = %+v, want %+v", name, want, got, wantTotal)
	}
}
