package storetest

import (
	"context"
	"strconv"
	"time"
)

func (s *suite) subscribe(topic string) (<-chan string, func()) {
	s.Helper()
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel() // which must not end the subscription
	messages := make(chan string, 100)
	stop, err := s.store.Subscribe(ctx, s.name+topic, func(m []byte) { messages <- string(m) })
	s.want("Subscribe", err, nil)
	s.Cleanup(stop)
	return messages, stop
}

func (s *suite) publish(topic, message string) {
	s.Helper()
	s.want("Publish", s.store.Publish(s.ctx, s.name+topic, []byte(message)), nil)
}

func (s *suite) wantMessage(messages <-chan string, want string) {
	s.Helper()
	select {
	case got := <-messages:
		if got != want {
			s.Fatalf("got message %q, want %q", got, want)
		}
	case <-time.After(patience):
		s.Fatalf("message %q did not arrive", want)
	}
}

func busOrder(s *suite) {
	s.publish("a", "before anyone listens")
	first, _ := s.subscribe("a")
	second, _ := s.subscribe("a")
	other, _ := s.subscribe("*")
	for i := range 20 {
		s.publish("a", strconv.Itoa(i))
	}
	s.publish("*", "\x00\xff")
	for i := range 20 {
		s.wantMessage(first, strconv.Itoa(i))
		s.wantMessage(second, strconv.Itoa(i))
	}
	s.wantMessage(other, "\x00\xff")
}

func busStop(s *suite) {
	stopped, stop := s.subscribe("")
	staying, stopLast := s.subscribe("")
	stop()
	s.publish("", "one")
	s.wantMessage(staying, "one")
	stopLast()
	anew, _ := s.subscribe("")
	s.publish("", "two")
	s.wantMessage(anew, "two")
	if len(stopped)+len(staying) > 0 {
		s.Fatal("a message was delivered after stop")
	}
}
