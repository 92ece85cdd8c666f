package snapshot

import (
	"runtime"
	"sync"
	"weak"
)

// pool hands out one value per digest, for as long as anything uses it.
type pool[T any] struct {
	mutex  sync.Mutex
	values map[digest]weak.Pointer[T]
	// cleanup is forget, bound once rather than for each value.
	cleanup func(digest)
}

func (p *pool[T]) get(key digest, build func() *T) *T {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if value := p.values[key].Value(); value != nil {
		return value
	}
	if p.values == nil {
		p.values, p.cleanup = map[digest]weak.Pointer[T]{}, p.forget
	}
	value := build()
	p.values[key] = weak.Make(value)
	runtime.AddCleanup(value, p.cleanup, key)
	return value
}

func (p *pool[T]) forget(key digest) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.values[key].Value() == nil {
		delete(p.values, key)
	}
}

func (p *pool[T]) each(visit func(*T)) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, pointer := range p.values {
		if value := pointer.Value(); value != nil {
			visit(value)
		}
	}
}

// recent shares maps and slices, which cannot be held weakly. It starts afresh when it is full, and is
// not safe for concurrent use.
type recent[K comparable, V any] struct{ values map[K]V }

func (r *recent[K, V]) share(key K, value V) V {
	const room = 1024
	if known, present := r.values[key]; present {
		return known
	}
	if r.values == nil || len(r.values) == room {
		r.values = map[K]V{}
	}
	r.values[key] = value
	return value
}
