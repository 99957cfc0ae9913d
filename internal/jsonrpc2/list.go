package jsonrpc2

// A message is in at most two lists, and has a pair of links for each.
const (
	inFlightLink = iota
	queueLink
)

type links struct {
	prev, next *Incoming
	owner      *list
}

// A list is a queue of incoming messages that allocates nothing and can drop one
// from its middle.
type list struct {
	first, last *Incoming
	link        int32
	len         int32
}

func (l *list) push(in *Incoming) {
	in.links[l.link] = links{prev: l.last, owner: l}
	if l.last == nil {
		l.first = in
	} else {
		l.last.links[l.link].next = in
	}
	l.last = in
	l.len++
}

func (l *list) remove(in *Incoming) {
	at := in.links[l.link]
	if at.prev == nil {
		l.first = at.next
	} else {
		at.prev.links[l.link].next = at.next
	}
	if at.next == nil {
		l.last = at.prev
	} else {
		at.next.links[l.link].prev = at.prev
	}
	in.links[l.link] = links{}
	l.len--
}

// all yields each message. The one yielded may be removed.
func (l *list) all(yield func(*Incoming) bool) {
	for in := l.first; in != nil; {
		next := in.links[l.link].next
		if !yield(in) {
			return
		}
		in = next
	}
}
