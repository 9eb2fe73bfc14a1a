package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"
)

type samples []time.Duration

func (s *samples) take(do func() error) error {
	took, err := timed(do)
	*s = append(*s, took)
	return err
}

// percentile is by nearest rank, so it is always a time that was measured.
func (s samples) percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(s))[(len(s)*p+99)/100-1]
}

func ms(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

// table is the report, in Markdown.
type table struct {
	*tabwriter.Writer
	missed int
}

func (t *table) row(measure, paddock, floor, target string, met bool) {
	verdict := "met"
	if target == "" {
		verdict = ""
	} else if !met {
		verdict = "MISSED"
		t.missed++
	}
	fmt.Fprintf(t, "| %s\t| %s\t| %s\t| %s\t| %s\t|\n", measure, paddock, floor, target, verdict)
}

// report prints the figures, and returns how many targets were missed.
func report(out io.Writer, small, large *bench) int {
	fmt.Fprintf(out, "\n%d cores, %s/%s, %s; %d rounds at each size.\n\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), large.rounds)
	for i, b := range []*bench{small, large} {
		fmt.Fprintf(out, "- %s: %d nodes, %d clusters, %d retained jobs. fsync p50 %.2f ms, p99 %s; a bare atomic batch p50 %s.\n",
			[]string{"Small", "Large"}[i], b.nodes, b.clusters, b.jobs, b.fsync.percentile(50).Seconds()*1000, ms(b.fsync.percentile(99)), ms(b.batch.percentile(50)))
	}
	t := &table{Writer: tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)}
	fmt.Fprint(t, "\n| Measure\t| Paddock\t| Floor\t| Target\t| Result\t|\n|---\t|---\t|---\t|---\t|---\t|\n")
	t.operations(small, large)
	t.throughput(large)
	t.processes(large)
	_ = t.Flush() // there is nowhere left to report it
	return t.missed
}

func (t *table) operations(small, large *bench) {
	for i, request := range roundOf("", small.pool) {
		verb, times := request.Kind().Verb(), small.operations[i]
		median, floor, slowest := times.paddock.percentile(50), times.floor.percentile(50), times.paddock.percentile(99)
		limit := 2*floor + 8*small.batch.percentile(50)
		t.row(fmt.Sprintf("%s (%d writes), p50", verb, len(small.rehearsal.round[i])), ms(median), ms(floor), "at most "+ms(limit), median <= limit)
		t.row(verb+", p99", ms(slowest), ms(times.floor.percentile(99)), "under 1 s", slowest < time.Second)
		times = large.operations[i]
		growth := float64(times.paddock.percentile(50)) / float64(median)
		t.row(verb+", p50, large", fmt.Sprintf("%s (%.2f times)", ms(times.paddock.percentile(50)), growth), ms(times.floor.percentile(50)), "at most 1.5 times", growth <= 1.5)
	}
}

func (t *table) throughput(b *bench) {
	rate := func(d time.Duration) float64 { return float64(b.burst) / d.Seconds() }
	paddock, floor := rate(b.submission.paddock), rate(b.submission.floor)
	t.row(fmt.Sprintf("%d jobs at once", b.burst), fmt.Sprintf("%.0f/s (%.0f%%)", paddock, 100*paddock/floor), fmt.Sprintf("%.0f/s", floor), "at least 40%", paddock >= 0.4*floor)
	times := float64(b.adoption.paddock) / float64(b.adoption.floor)
	t.row(fmt.Sprintf("Adopting %d nodes", b.nodes), fmt.Sprintf("%s (%.1f times)", seconds(b.adoption.paddock), times), seconds(b.adoption.floor), "at most 4 times", times <= 4)
}

func (t *table) processes(b *bench) {
	const megabyte = 1e6
	ofService := func(u usage, target string) string {
		if b.paddock.Service(u.name) == nil {
			return ""
		}
		return target
	}
	for _, u := range b.usage {
		t.row("Memory, "+u.name, fmt.Sprintf("%d MB (peak %d)", u.resident/megabyte, u.peak/megabyte), "", ofService(u, "under 150 MB"), u.resident < 150*megabyte)
	}
	for _, u := range b.usage {
		t.row("Idle CPU, "+u.name, fmt.Sprintf("%.1f%%", 100*u.cores), "", ofService(u, "under 2% of a core"), u.cores < 0.02)
	}
	t.row(fmt.Sprintf("Kubernetes writes in %.0f idle seconds", b.idle.Seconds()), fmt.Sprint(b.idleWrites), "", "none", b.idleWrites == 0)
	for _, r := range b.recoveries {
		t.row("kill -9 to work going on, "+r.service, seconds(r.took), "", "under 10 s", r.took < 10*time.Second)
	}
}
