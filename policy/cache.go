package policy

import "sync"

// maxCached is well above the number of tasks of a large deployment.
const maxCached = 200_000

// cache computes each value once, and starts afresh when it is full.
type cache[K comparable, V any] struct {
	mu     sync.RWMutex
	values map[K]V
}

func (c *cache[K, V]) get(key K, compute func() V) V {
	c.mu.RLock()
	value, ok := c.values[key]
	c.mu.RUnlock()
	if ok {
		return value
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if value, ok = c.values[key]; !ok {
		if c.values == nil || len(c.values) >= maxCached {
			c.values = map[K]V{}
		}
		value = compute()
		c.values[key] = value
	}
	return value
}

func (c *cache[K, V]) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values = nil
}

// Forget frees what is remembered of each DAG and task. The audit log still repeats nothing.
func (p *Policy) Forget() {
	p.resolutions.clear()
	p.index.dags.matches.clear()
}
