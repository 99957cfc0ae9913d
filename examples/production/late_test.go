package main

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/belay-mcp/belay/internal/memnet"
	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/mcpdebug"
	"github.com/belay-mcp/belay/otelmcp"
)

// A client gives up after a second, and the tool finishes after three.
func TestLateResponseIsFoundEverywhere(t *testing.T) {
	inBothEras(t, func(t *testing.T, version string) {
		synctest.Test(t, func(t *testing.T) {
			var log bytes.Buffer
			spans, metrics := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
			server := mcp.NewServer(&mcp.Implementation{Name: "bank"}, &mcp.ServerOptions{Logger: slog.New(slog.NewTextHandler(&log, nil))})
			mcp.AddTool(server, &mcp.Tool{Name: "transfer"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
				time.Sleep(3 * time.Second)
				return nil, "done", nil
			})
			otelmcp.InstrumentServer(server, &otelmcp.Options{
				TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
				MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(metrics)),
			})
			debug := mcpdebug.NewHandler(server, nil)
			site := memnet.NewServer(handlerFor(server))
			t.Cleanup(site.Close)

			cs := connect(t, site.Client(), "none", version, &mcp.ClientOptions{CallTimeout: time.Second})
			if _, err := cs.CallTool(t.Context(), &mcp.CallToolParams{Name: "transfer"}); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("got %v, want a timeout", err)
			}
			time.Sleep(time.Second)
			wantIn(t, "the page", section(debug, "in-flight"), "transfer", "2.0 s", "cancelled, still running")
			if stats := debug.Stats(); stats.CancelledRunning != 1 || stats.ResultsLost != 0 {
				t.Errorf("while it runs, Stats = %+v", stats)
			}

			time.Sleep(time.Second)
			synctest.Wait()
			cause := mcp.ErrCancelledByPeer.Error()
			wantIn(t, "the log", log.String(), "level=WARN", "result lost", "method=tools/call", "id=2", "name=transfer", "duration=3s", cause)
			wantIn(t, "the page", section(debug, "lost"), "transfer", "3.0 s", cause)
			if stats := debug.Stats(); stats.InFlight != 0 || stats.ResultsLost != 1 || stats.Tools["transfer"].ResultsLost != 1 {
				t.Errorf("afterwards, Stats = %+v", stats)
			}
			checkLostCounter(t, metrics)

			span := spans.Ended()[len(spans.Ended())-1]
			if span.Name() != "tools/call transfer" || span.SpanKind() != trace.SpanKindServer ||
				span.Status().Code != codes.Error || span.EndTime().Sub(span.StartTime()) != 3*time.Second {
				t.Errorf("the last span is %+v", tracetest.SpanStubFromReadOnlySpan(span))
			}
			wantIn(t, "the span's status", span.Status().Description, cause)
			wantIn(t, "the span", encode(attribute.NewSet(span.Attributes()...)), "belay.outcome=cancelled", "belay.result_lost=true", "jsonrpc.request.id=2")
		})
	})
}

func checkLostCounter(t *testing.T, reader sdkmetric.Reader) {
	t.Helper()
	var data metricdata.ResourceMetrics
	must(t, reader.Collect(t.Context(), &data))
	var points []metricdata.DataPoint[int64]
	for _, m := range data.ScopeMetrics[0].Metrics {
		if m.Name == "belay.results.lost" {
			points = m.Data.(metricdata.Sum[int64]).DataPoints
		}
	}
	if len(points) != 1 || points[0].Value != 1 {
		t.Fatalf("belay.results.lost = %+v", points)
	}
	wantIn(t, "the counter", encode(points[0].Attributes), "gen_ai.tool.name=transfer", "belay.outcome=cancelled")
}

func encode(attrs attribute.Set) string { return attrs.Encoded(attribute.DefaultEncoder()) }

// section returns one part of the debug page.
func section(debug http.Handler, id string) string {
	rec := httptest.NewRecorder()
	debug.ServeHTTP(rec, httptest.NewRequest(http.MethodGet, "/", nil))
	_, rest, _ := strings.Cut(rec.Body.String(), `<section id="`+id+`">`)
	text, _, _ := strings.Cut(rest, "</section>")
	return text
}

func wantIn(t *testing.T, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s lacks %q:\n%s", what, phrase, text)
		}
	}
}
