// Package latest passes a value that is replaced from time to time to any number of readers.
package latest

import "sync"

// Value is safe for concurrent use. The zero Value holds nil.
type Value[T any] struct {
	mutex    sync.Mutex
	value    *T
	replaced chan struct{}
}

// Get returns the value, and a channel that is closed when it is replaced.
func (v *Value[T]) Get() (value *T, replaced <-chan struct{}) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.replaced == nil {
		v.replaced = make(chan struct{})
	}
	return v.value, v.replaced
}

// Load returns the value.
func (v *Value[T]) Load() *T {
	value, _ := v.Get()
	return value
}

// Set replaces the value.
func (v *Value[T]) Set(value *T) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.replaced != nil {
		close(v.replaced)
	}
	v.value, v.replaced = value, nil
}
