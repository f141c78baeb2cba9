// Command kfake runs franz-go's in-process fake of Kafka as a process of its own, with a data
// directory, for the benchmark to compare Klamm with. It is not offered to other programs.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"

	"github.com/twmb/franz-go/pkg/kfake"
)

func main() {
	port := flag.Int("port", 0, "the loopback port to listen on")
	dir := flag.String("data-dir", "", "the directory for the logs")
	flag.Parse()
	cluster, err := kfake.NewCluster(kfake.Ports(*port), kfake.DataDir(*dir), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(1))
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	<-interrupted.Done()
}
