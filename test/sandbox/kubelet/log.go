package kubelet

import (
	"fmt"
	"strings"
	"sync"
	"time"
)

// fillerWidth is the length of a line of filler, with its newline.
const fillerWidth = 128

type logLine struct {
	at   time.Time
	text string
}

type podLog struct {
	mu    sync.Mutex
	lines []logLine
	// grown is closed by the next change. It is nil once the log is complete.
	grown chan struct{}
}

func newPodLog() *podLog { return &podLog{grown: make(chan struct{})} }

func (l *podLog) add(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grown == nil {
		return
	}
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		l.lines = append(l.lines, logLine{time.Now(), line})
	}
	close(l.grown)
	l.grown = make(chan struct{})
}

// fill adds at least size bytes, in numbered lines so that a test can see a gap.
func (l *podLog) fill(size int32) {
	if size <= 0 {
		return
	}
	var text strings.Builder
	for n := 1; text.Len() < int(size); n++ {
		fmt.Fprintf(&text, "%-*s.\n", fillerWidth-2, fmt.Sprint("filler line ", n))
	}
	l.add(text.String())
}

func (l *podLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.grown)
	l.grown = nil
}

func (l *podLog) read() (lines []logLine, grown <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines, l.grown
}
