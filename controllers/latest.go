package controllers

import "sync"

// latest holds a value that is replaced from time to time. The zero latest holds nil.
type latest[T any] struct {
	mutex    sync.Mutex
	value    *T
	replaced chan struct{}
}

// get also returns a channel that is closed when the value is replaced.
func (l *latest[T]) get() (value *T, replaced <-chan struct{}) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.replaced == nil {
		l.replaced = make(chan struct{})
	}
	return l.value, l.replaced
}

func (l *latest[T]) load() *T {
	value, _ := l.get()
	return value
}

func (l *latest[T]) set(value *T) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.replaced != nil {
		close(l.replaced)
	}
	l.value, l.replaced = value, nil
}
