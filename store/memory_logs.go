package store

import (
	"bytes"
	"context"
	"time"
)

type memoryLog struct {
	first   int // the number of entries[0]
	entries [][]byte
	expires time.Time
}

// Open implements [Logs].
func (m *Memory) Open(ctx context.Context, log Log, keep Retention) error {
	if err := m.lock(ctx); err != nil {
		return err
	}
	defer m.mu.Unlock()
	l := m.liveLog(log)
	if l == nil {
		m.removeLog(log)
		if err := m.makeRoom(logSize(log)); err != nil {
			return err
		}
		l = &memoryLog{}
		m.logs[log] = l
		m.groups.add(log.Group, log.Name)
		m.size += logSize(log)
	}
	l.expires = time.Now().Add(keep.TTL)
	return nil
}

// Append implements [Logs].
func (m *Memory) Append(ctx context.Context, log Log, entry []byte, keep Retention) (int, error) {
	if err := m.lock(ctx); err != nil {
		return 0, err
	}
	defer m.mu.Unlock()
	if err := m.makeRoom(overhead + len(entry)); err != nil {
		return 0, err
	}
	l := m.liveLog(log)
	if l == nil {
		return 0, ErrNotFound
	}
	l.entries = append(l.entries, bytes.Clone(entry))
	l.expires = time.Now().Add(keep.TTL)
	m.size += overhead + len(entry)
	m.trim(l, max(keep.Entries, 0))
	return l.first + len(l.entries) - 1, nil
}

// Read implements [Logs].
func (m *Memory) Read(ctx context.Context, log Log, from int) ([][]byte, error) {
	if err := m.lock(ctx); err != nil {
		return nil, err
	}
	defer m.mu.Unlock()
	l := m.liveLog(log)
	if l == nil || from < l.first {
		return nil, ErrNotFound
	}
	var entries [][]byte
	for i := from - l.first; i < len(l.entries); i++ {
		entries = append(entries, bytes.Clone(l.entries[i]))
	}
	return entries, nil
}

// Drop implements [Logs].
func (m *Memory) Drop(ctx context.Context, group string) error {
	if err := m.lock(ctx); err != nil {
		return err
	}
	defer m.mu.Unlock()
	for name := range m.groups[group] {
		m.removeLog(Log{group, name})
	}
	return nil
}

func (m *Memory) liveLog(log Log) *memoryLog {
	if l := m.logs[log]; l != nil && l.expires.After(time.Now()) {
		return l
	}
	return nil
}

func (m *Memory) trim(l *memoryLog, keep int) {
	for len(l.entries) > keep {
		m.size -= overhead + len(l.entries[0])
		l.entries[0] = nil
		l.entries = l.entries[1:]
		l.first++
	}
}

func (m *Memory) removeLog(log Log) {
	l := m.logs[log]
	if l == nil {
		return
	}
	m.trim(l, 0)
	delete(m.logs, log)
	m.groups.remove(log.Group, log.Name)
	m.size -= logSize(log)
}

func logSize(log Log) int { return overhead + len(log.Group) + len(log.Name) }
