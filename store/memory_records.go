package store

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"
)

// Get implements [Records].
func (m *Memory) Get(ctx context.Context, collection, key string) (Record, error) {
	if err := m.lock(ctx); err != nil {
		return Record{}, err
	}
	defer m.mu.Unlock()
	r, ok := m.liveRecord(scoped{collection, key})
	if !ok {
		return Record{}, ErrNotFound
	}
	r.Value = bytes.Clone(r.Value)
	return r, nil
}

// Put implements [Records].
func (m *Memory) Put(ctx context.Context, collection string, r Record) error {
	if err := m.lock(ctx); err != nil {
		return err
	}
	defer m.mu.Unlock()
	id := scoped{collection, r.Key}
	old, exists := m.liveRecord(id)
	if old.Revision != r.Revision {
		return ErrConflict
	}
	if !exists {
		if err := m.makeRoom(recordSize(r)); err != nil {
			return err
		}
	} else if growth := len(r.Value) - len(old.Value); growth > 0 && len(r.Value) > smallValue {
		if err := m.makeRoomToGrow(growth); err != nil {
			return err
		}
	}
	m.removeRecord(id)
	r.Revision++
	r.Value = bytes.Clone(r.Value)
	m.records[id] = r
	m.size += recordSize(r)
	if !r.Due.IsZero() {
		m.due.add(collection, r.Key)
	}
	if r.Owner != "" {
		m.owned.add(scoped{collection, r.Owner}, r.Key)
	}
	return nil
}

// Delete implements [Records].
func (m *Memory) Delete(ctx context.Context, collection, key string) error {
	if err := m.lock(ctx); err != nil {
		return err
	}
	defer m.mu.Unlock()
	m.removeRecord(scoped{collection, key})
	return nil
}

// Due implements [Records].
func (m *Memory) Due(ctx context.Context, collection string, now time.Time, limit int) ([]Record, error) {
	if err := m.lock(ctx); err != nil {
		return nil, err
	}
	defer m.mu.Unlock()
	var found []Record
	for key := range m.due[collection] {
		if r, ok := m.liveRecord(scoped{collection, key}); ok && !r.Due.After(now) {
			found = append(found, r)
		}
	}
	return firstRecords(found, limit, func(a, b Record) int { return a.Due.Compare(b.Due) }), nil
}

// Owned implements [Records].
func (m *Memory) Owned(ctx context.Context, collection, owner, after string, limit int) ([]Record, error) {
	if err := m.lock(ctx); err != nil {
		return nil, err
	}
	defer m.mu.Unlock()
	var found []Record
	for key := range m.owned[scoped{collection, owner}] {
		if r, ok := m.liveRecord(scoped{collection, key}); ok && key > after {
			found = append(found, r)
		}
	}
	return firstRecords(found, limit, func(a, b Record) int { return strings.Compare(a.Key, b.Key) }), nil
}

func firstRecords(records []Record, limit int, compare func(a, b Record) int) []Record {
	slices.SortFunc(records, compare)
	records = records[:min(len(records), max(limit, 0))]
	for i := range records {
		records[i].Value = bytes.Clone(records[i].Value)
	}
	return records
}

func (m *Memory) liveRecord(id scoped) (Record, bool) {
	if r := m.records[id]; r.Expires.After(time.Now()) {
		return r, true
	}
	return Record{}, false
}

func (m *Memory) removeRecord(id scoped) {
	r, ok := m.records[id]
	if !ok {
		return
	}
	delete(m.records, id)
	m.due.remove(id.collection, r.Key)
	m.owned.remove(scoped{id.collection, r.Owner}, r.Key)
	m.size -= recordSize(r)
}

func recordSize(r Record) int { return overhead + len(r.Key) + len(r.Owner) + len(r.Value) }
