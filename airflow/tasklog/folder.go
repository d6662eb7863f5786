package tasklog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/ol-agent/ol-agent/lineage"
)

// maxForks is how many reruns of a task loop are looked for.
const maxForks = 20

// Folder is Airflow's base_log_folder.
type Folder string

// Exists reports whether the folder is there now.
func (f Folder) Exists() bool {
	info, err := os.Stat(string(f))
	return err == nil && info.IsDir()
}

// OpenLog follows no name or link that leads out of the folder.
func (f Folder) OpenLog(_ context.Context, run *lineage.DAGRun, try *lineage.Try) (io.ReadCloser, error) {
	names, err := fileNames(run, try)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	var opened files
	for _, name := range names {
		file, err := f.open(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, errors.Join(err, opened.Close())
		}
		opened = append(opened, file)
	}
	if len(opened) == 0 {
		return nil, fmt.Errorf("%w at %s", ErrMissing, filepath.Join(string(f), names[0]))
	}
	return &opened, nil
}

func (f Folder) open(name string) (*os.File, error) {
	if !filepath.IsLocal(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return nil, fmt.Errorf("%w: its name %q leads out of its folder", ErrUnreachable, name)
	}
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// Opening a named pipe would otherwise block.
	return root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// files reads several files as one.
type files []*os.File

func (f *files) Read(p []byte) (int, error) {
	for len(*f) > 0 {
		n, err := (*f)[0].Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		_ = (*f)[0].Close() // It was only read.
		*f = (*f)[1:]
	}
	return 0, io.EOF
}

func (f *files) Close() (err error) {
	for _, file := range *f {
		err = errors.Join(err, file.Close())
	}
	return err
}

// fileNames gives one name, except in a loop that was rerun: the number of the
// rerun is not known, and the records' own ids pick the try.
func fileNames(run *lineage.DAGRun, try *lineage.Try) ([]string, error) {
	positions := []string{""}
	if region := try.Region; region != nil && region.Loop != "" {
		pass, mapped := "pass="+strconv.Itoa(region.LoopIndex), ""
		if try.MapIndex >= 0 {
			mapped = "/map=" + strconv.Itoa(try.MapIndex)
		}
		positions[0] = pass + mapped
		for fork := 2; fork <= maxForks && region.ForkedFrom != ""; fork++ {
			positions = append(positions, pass+"."+strconv.Itoa(fork)+mapped)
		}
	}
	names := make([]string, len(positions))
	for i, position := range positions {
		name, err := render(run.LogTemplate, values{run, try, position})
		if err != nil {
			return nil, fmt.Errorf("the run's log_filename_template %w; set [ol_agent] api_url to read logs through the API", err)
		}
		if position != "" && !strings.Contains(run.LogTemplate, "log_position") {
			folder, file := path.Split(name)
			name = folder + position + "/" + file
		}
		names[i] = name
	}
	return names, nil
}
