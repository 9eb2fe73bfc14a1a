package ledger

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/s2"
)

// recordsPerSample spreads a dictionary's 32 KiB table thinly, and still follows a changing workload.
const recordsPerSample = 1000

// packer compresses, in memory only, the records that are kept as JSON alone.
// They are most of a store, and those of a kind differ little: one of them is
// the dictionary for the next.
type packer struct {
	mu      sync.Mutex
	samples map[string]sample // by kind
	scratch []byte
}

type sample struct {
	dict *s2.Dict
	uses int
}

// pack changes the entry, so it must not be in a store yet.
func (p *packer) pack(w write) {
	if w.value != nil || len(w.raw) < s2.MinDictSize {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.samples[w.id.kind]
	if s.uses%recordsPerSample == 0 {
		s.dict = s2.MakeDict(bytes.Clone(w.raw), nil)
	}
	s.uses++
	p.samples[w.id.kind] = s
	p.scratch = s.dict.Encode(p.scratch, w.raw)
	w.raw, w.dict = bytes.Clone(p.scratch), s.dict
}

// json returns the record as it was written, or nothing if there is none. The caller must not change it.
func (e *entry) json() []byte {
	if e == nil {
		return nil
	} else if e.dict == nil {
		return e.raw
	}
	raw, err := e.dict.Decode(nil, e.raw)
	if err != nil {
		panic("ledger: a record is corrupt in memory: " + err.Error())
	}
	return raw
}
