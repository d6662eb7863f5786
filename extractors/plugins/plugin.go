// Package plugins runs the programs that speak the protocol of package sdk.
//
// A plugin stays running between calls. One that hangs, crashes, floods or
// answers nonsense is killed with its children, fails that call alone, and is
// started again for the next. Its environment holds no more than the search
// path and the locale.
package plugins

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/extractors/sdk"
)

// ErrTimeout is a call that the plugin did not answer in time.
var ErrTimeout = errors.New("timed out")

const (
	// rest is how long a plugin that keeps hanging or cannot start is left
	// alone, and how long it is not asked about a task on which it hung.
	rest = time.Minute
	// maxHangs is the number of time-outs in a row that earn it that rest.
	// Otherwise a plugin that always hangs would hold up every other task.
	maxHangs = 3
	// startGrace is the least time that a plugin gets to start, however short
	// the time-out of a call is.
	startGrace = 10 * time.Second
)

// Plugin is safe for concurrent use, and answers one call at a time.
type Plugin struct {
	name    string
	args    []string
	timeout time.Duration
	log     zerolog.Logger

	manifest atomic.Pointer[sdk.Manifest]
	stop     context.CancelFunc
	greeter  sync.WaitGroup

	mu      sync.Mutex
	process *process
	lastID  int64
	hangs   int
	// resting holds the end of each task's rest, and the plugin's own under the zero key.
	resting map[[2]string]time.Time
}

// Start runs a plugin and waits for its manifest. It fails only if there is no
// such program: one that does not greet is tried again until it does.
func Start(args []string, timeout time.Duration, log zerolog.Logger) (*Plugin, error) {
	if _, err := exec.LookPath(args[0]); err != nil {
		return nil, err
	}
	p := &Plugin{name: nameOf(args), args: args, timeout: timeout, resting: map[[2]string]time.Time{}}
	p.log = log.With().Str("plugin", p.name).Logger()
	p.manifest.Store(&sdk.Manifest{})
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	if !p.greet(ctx) {
		p.greeter.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(rest):
					if p.greet(ctx) {
						return
					}
				}
			}
		})
	}
	return p, nil
}

// nameOf prefers a script to its interpreter, and leaves out other arguments,
// which may be secret.
func nameOf(args []string) string {
	for _, arg := range args[1:] {
		if info, err := os.Stat(arg); err == nil && info.Mode().IsRegular() {
			return filepath.Base(arg)
		}
	}
	return filepath.Base(args[0])
}

func (p *Plugin) greet(ctx context.Context) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.launch(ctx)
	if err != nil {
		p.log.Error().Msgf("the plugin %v; its operators are extracted without it until it starts", err)
	}
	return err == nil
}

func (p *Plugin) launch(ctx context.Context) error {
	process, err := startProcess(p.args, p.log)
	if err != nil {
		return fmt.Errorf("could not start: %w", err)
	}
	var manifest sdk.Manifest
	err = process.exchange(ctx, max(p.timeout, startGrace), nil, &manifest)
	if err == nil && manifest.Protocol != sdk.Protocol {
		err = fmt.Errorf("speaks protocol %d, not %d", manifest.Protocol, sdk.Protocol)
	}
	if err != nil {
		return process.abort(err)
	}
	p.process = process
	p.manifest.Store(&manifest)
	return nil
}

// Name returns the name of the plugin's file.
func (p *Plugin) Name() string { return p.name }

// Manifest returns the plugin's last manifest, which is empty until it has greeted.
func (p *Plugin) Manifest() *sdk.Manifest { return p.manifest.Load() }

// Ask returns the plugin's answer about a task. Even with an error, the answer
// names the plugin as its extractor.
func (p *Plugin) Ask(ctx context.Context, task *sdk.Task) (Answer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	answer, err := p.askUnlessResting(ctx, task)
	answer.Lineage.Extractor = "plugin " + p.name
	if err != nil {
		return answer, fmt.Errorf("the plugin %s %w", p.name, err)
	}
	return answer, nil
}

func (p *Plugin) askUnlessResting(ctx context.Context, task *sdk.Task) (Answer, error) {
	for key, until := range p.resting {
		if time.Now().After(until) {
			delete(p.resting, key)
		}
	}
	key := [2]string{task.DAGID, task.TaskID}
	if !p.resting[key].IsZero() || !p.resting[[2]string{}].IsZero() {
		return Answer{}, fmt.Errorf("has just %w, and was not asked", ErrTimeout)
	}
	wasRunning := p.process != nil
	result, err := p.call(ctx, task)
	if err != nil && wasRunning && !errors.Is(err, ErrTimeout) {
		// It may have died, or left a stray line, before this call.
		result, err = p.call(ctx, task)
	}
	if !errors.Is(err, ErrTimeout) {
		p.hangs = 0
	} else if p.hangs++; p.hangs < maxHangs {
		p.resting[key] = time.Now().Add(rest)
	} else {
		p.resting[[2]string{}] = time.Now().Add(rest)
	}
	if err != nil {
		return Answer{}, err
	}
	return result.answer()
}

func (p *Plugin) call(ctx context.Context, task *sdk.Task) (*result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if p.process == nil {
		if err := p.launch(ctx); err != nil {
			return nil, err
		}
	}
	p.lastID++
	task.ID = p.lastID
	var r result
	err := p.process.exchange(ctx, p.timeout, task, &r)
	if err == nil && r.ID != task.ID {
		err = errors.New("answered without the id of the task")
	}
	if err != nil {
		err, p.process = p.process.abort(err), nil
	}
	return &r, err
}

// Close ends the plugin.
func (p *Plugin) Close() {
	p.stop()
	p.greeter.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.process != nil {
		p.process.close()
		p.process = nil
	}
}
