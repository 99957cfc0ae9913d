package mcp_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// keepAlive has the caller ping the callee every two seconds.
func (r *rig) keepAlive() {
	if r.reverse {
		r.serverOpts.KeepAlive = 2 * time.Second
	} else {
		r.clientOpts.KeepAlive = 2 * time.Second
	}
}

// onPing has the callee answer pings with what f returns.
func (r *rig) onPing(f func(context.Context) error) {
	r.onReceipt(answering("ping", func(ctx context.Context, _ mcp.Request) (mcp.Result, error) { return nil, f(ctx) }))
}

func neverAnswer(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestCloseDoesNotWaitForAPing(t *testing.T) {
	onRoutes(t, route.hasPings, func(r *rig) {
		r.keepAlive()
		r.start()
		r.onPing(neverAnswer)
		time.Sleep(2500 * time.Millisecond)
		if pings := r.callerSession().InFlight(); len(pings) != 1 || !pings[0].Background {
			r.Fatalf("in flight: %+v, want a ping", pings)
		}
		r.wantTook(0, r.callerSession().Close)
		time.Sleep(time.Minute)
		r.wantNoLogs()
	})
}

func TestPeerThatClosesIsNotAKeepAliveFailure(t *testing.T) {
	onRoutes(t, route.hasPings, func(r *rig) {
		r.keepAlive()
		r.start()
		time.Sleep(1900 * time.Millisecond)
		r.wantTook(0, r.calleeSession().Close)
		time.Sleep(time.Minute)
		r.wantNoLogs()
	})
}

func TestKeepAliveEndsADeadSession(t *testing.T) {
	onRoutes(t, route.hasPings, func(r *rig) {
		r.keepAlive()
		r.serverOpts.KeepAliveFailureThreshold, r.clientOpts.KeepAliveFailureThreshold = 2, 2
		r.work = workUntilEnded
		r.start()
		call, session := r.begin(context.Background(), "endless"), r.callerSession()
		r.network.freeze()
		r.wantError(call, mcp.ErrKeepAliveFailed, 5*time.Second)
		if err := session.Wait(); !errors.Is(err, mcp.ErrKeepAliveFailed) {
			r.Errorf("Wait returned %v", err)
		}
	})
}

func TestKeepAliveSparesALiveSession(t *testing.T) {
	peers := map[string]func(*rig){
		"answers":       func(*rig) {},
		"answers error": func(r *rig) { r.onPing(func(context.Context) error { return errors.New("no pings here") }) },
		"only talks": func(r *rig) {
			session := r.calleeSession()
			r.onPing(func(ctx context.Context) error {
				_ = session.Notify(ctx, "notifications/busy", nil) // If it is lost, the session dies.
				return neverAnswer(ctx)
			})
		},
	}
	for name, behave := range peers {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, route.hasPings, func(r *rig) {
				r.keepAlive()
				r.start()
				behave(r)
				time.Sleep(7500 * time.Millisecond)
				r.wantAnswer(r.call(context.Background(), "alive"), "alive", 0)
				if pings := len(r.callee.received("ping")); pings != 3 {
					r.Errorf("%d pings were sent, want 3", pings)
				}
				r.wantNoLogs()
			})
		})
	}
}

func TestModernSessionsAreNotPinged(t *testing.T) {
	onRoutes(t, route.modern, func(r *rig) {
		r.serverOpts.KeepAlive, r.clientOpts.KeepAlive = time.Second, time.Second
		r.start()
		toServer, toClient := r.serverSide.mark(), r.clientSide.mark()
		time.Sleep(time.Minute)
		if got := append(r.serverSide.receivedSince(toServer), r.clientSide.receivedSince(toClient)...); len(got) > 0 {
			r.Errorf("an idle session sent %v", got)
		}
		r.wantAnswer(r.call(context.Background(), "alive"), "alive", 0)
	})
}

func TestQuietStreamsGetComments(t *testing.T) {
	onRoutes(t, func(rt route) bool { return rt.overHTTP() && rt.forward() && (!rt.json || rt.hasSession()) }, func(r *rig) {
		r.work = workFor(70 * time.Second)
		r.start()
		before := len(r.clientSide.comments.All())
		r.wantAnswer(r.call(context.Background(), "slow"), "slow", 70*time.Second)
		streams := 1
		if r.httpSession() && !r.json {
			streams = 2 // the POST's and the GET's
		}
		synctest.Wait()
		if got := r.clientSide.comments.All()[before:]; len(got) != 2*streams {
			r.Errorf("%d streams got comments at %v", streams, got)
		}
	})
}
