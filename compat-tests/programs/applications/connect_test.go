package applications

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/ports"
	"github.com/klamm-io/klamm/compat-tests/programs"
)

const stringConverter = "org.apache.kafka.connect.storage.StringConverter"

// TestConnect copies a file through a topic with a distributed worker. After a
// restart the worker has only the broker to tell it its connectors and their positions.
func TestConnect(t *testing.T) {
	programs.Begin(t)
	t.Run("at least once", func(t *testing.T) { copyFileAcrossRestart(t, "disabled") })
	t.Run("exactly once", func(t *testing.T) { copyFileAcrossRestart(t, "enabled") })
}

func copyFileAcrossRestart(t *testing.T, exactlyOnce string) {
	cluster := programs.Start(t, 3, nil)
	name, address, dir := programs.Name("connect"), freeAddress(t), t.TempDir()
	source, sink := filepath.Join(dir, "source.txt"), filepath.Join(dir, "sink.txt")
	settings := programs.PropertiesFile(t, map[string]string{
		"bootstrap.servers": cluster.Bootstrap(), "group.id": name, "listeners": "http://" + address,
		"key.converter": stringConverter, "value.converter": stringConverter,
		"config.storage.topic": name + "-configs", "config.storage.replication.factor": "-1",
		"offset.storage.topic": name + "-offsets", "offset.storage.replication.factor": "-1",
		"status.storage.topic": name + "-status", "status.storage.replication.factor": "-1",
		"exactly.once.source.support": exactlyOnce, "consumer.isolation.level": "read_committed",
		"offset.flush.interval.ms": "1000", "plugin.discovery": "service_load",
	})

	appendLines(t, source, "before", 100)
	worker := launch(t, connectWorker, settings)
	worker.Await(func() error {
		return putConnector(address, name+"-source", map[string]string{"connector.class": "FileStreamSource", "file": source, "topic": name})
	})
	worker.Await(func() error {
		return putConnector(address, name+"-sink", map[string]string{"connector.class": "FileStreamSink", "file": sink, "topics": name})
	})
	worker.Await(func() error { return sameContent(source, sink) })
	worker.Stop(syscall.SIGTERM)

	appendLines(t, source, "after", 100)
	worker = launch(t, connectWorker, settings)
	worker.Await(func() error { return sameContent(source, sink) })
	require.Len(t, cluster.AwaitRecords(name, 200), 200)
}

// TestStandaloneConnect gives a worker its connectors as files.
func TestStandaloneConnect(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	name, dir := programs.Name("standalone"), t.TempDir()
	source, sink := filepath.Join(dir, "source.txt"), filepath.Join(dir, "sink.txt")
	appendLines(t, source, "line", 100)
	worker := launch(t, standaloneWorker,
		programs.PropertiesFile(t, map[string]string{
			"bootstrap.servers": cluster.Bootstrap(), "listeners": "http://" + freeAddress(t), "plugin.discovery": "service_load",
			"key.converter": stringConverter, "value.converter": stringConverter,
			"offset.storage.file.filename": filepath.Join(dir, "offsets"), "offset.flush.interval.ms": "1000",
		}),
		programs.PropertiesFile(t, map[string]string{"name": name + "-source", "connector.class": "FileStreamSource", "file": source, "topic": name}),
		programs.PropertiesFile(t, map[string]string{"name": name + "-sink", "connector.class": "FileStreamSink", "file": sink, "topics": name}))
	worker.Await(func() error { return sameContent(source, sink) })
	cluster.AwaitCommitted("connect-"+name+"-sink", name, map[int32]int64{0: 100})
}

func freeAddress(t *testing.T) string {
	addr, err := ports.FreeAddr()
	require.NoError(t, err)
	return addr
}

func appendLines(t *testing.T, path, label string, count int) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	for i := range count {
		fmt.Fprintln(file, label, i)
	}
	require.NoError(t, file.Close())
}

func putConnector(address, name string, settings map[string]string) error {
	body, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	req, err := http.NewRequest(http.MethodPut, "http://"+address+"/connectors/"+name+"/config", bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if reply, _ := io.ReadAll(resp.Body); resp.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: %s", resp.Status, reply)
	}
	return nil
}

func sameContent(source, sink string) error {
	want, sourceErr := os.ReadFile(source)
	got, sinkErr := os.ReadFile(sink)
	if err := errors.Join(sourceErr, sinkErr); err != nil || bytes.Equal(want, got) {
		return err
	}
	return fmt.Errorf("the sink differs from the source, with %d lines to its %d", bytes.Count(got, []byte("\n")), bytes.Count(want, []byte("\n")))
}
