// Queue-worker is a worker that Downrank's guard never deletes in the middle of a job. It needs no API access.
//
// Its queue is any HTTP server: POST /take answers 200 with a job or 204 with none, and POST /done
// acknowledges one. A job here is a duration to sleep for, such as 20s.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// leavingPause is how long to take no job after a probe says that this pod is leaving. The guard repeats
	// that every 2 s, so if the scale-down is called off, work simply goes on.
	leavingPause = 10 * time.Second
	pollInterval = 200 * time.Millisecond
)

type worker struct {
	queue string
	// client must not wait long for a job, since a probe waits for it.
	client http.Client

	// mutex is held while a job is being taken, so that no probe is answered with 0 just before one arrives.
	mutex       sync.Mutex
	jobs        int
	pausedUntil time.Time
}

func main() {
	listen := flag.String("listen", ":8080", "address for GET /load")
	queue := flag.String("queue", "http://queue", "URL of the queue")
	flag.Parse()
	w := &worker{queue: *queue, client: http.Client{Timeout: 500 * time.Millisecond}}

	http.HandleFunc("GET /load", w.load)
	server := &http.Server{Addr: *listen, ReadHeaderTimeout: 5 * time.Second}
	go func() { log.Fatal(server.ListenAndServe()) }()

	// A drain, or a hold that runs out, still sends SIGTERM. The job in hand then has the pod's grace period.
	running, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	for running.Err() == nil {
		if job, taken := w.take(); taken {
			w.work(job)
		} else {
			time.Sleep(pollInterval)
		}
	}
}

// load answers with the number of jobs in hand.
func (w *worker) load(response http.ResponseWriter, request *http.Request) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if request.Header.Get("Downrank-Leaving") == "true" {
		w.pausedUntil = time.Now().Add(leavingPause)
	}
	_, _ = fmt.Fprintln(response, w.jobs)
}

func (w *worker) take() (job string, taken bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if time.Now().Before(w.pausedUntil) {
		return "", false
	}
	if job, taken = w.post("/take", ""); taken {
		w.jobs++
	}
	return job, taken
}

func (w *worker) work(job string) {
	length, err := time.ParseDuration(job)
	if err != nil {
		log.Printf("Dropping a job: %v", err)
	}
	time.Sleep(length)
	// The job counts until the queue knows that it is done.
	w.post("/done", job)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.jobs--
}

func (w *worker) post(path, body string) (answer string, ok bool) {
	response, err := w.client.Post(w.queue+path, "text/plain", strings.NewReader(body))
	if err != nil {
		log.Print(err)
		return "", false
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	return string(content), err == nil && response.StatusCode == http.StatusOK
}
