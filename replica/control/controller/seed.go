package controller

import (
	"time"

	"github.com/klamm-io/klamm/replica/metadata"
)

// RecordSeed adds what a node has done of its seed file to the image's metadata.Seed.
// It leaves out what is known already, so nodes that share a file may all report it.
func (c *Controller) RecordSeed(image *metadata.Image, now time.Time, done metadata.SeedRecord) []metadata.Record {
	d := c.begin(image, now)
	for _, id := range done.Topics {
		d.recordFirstRecords(image.TopicByID(id))
	}
	return d.finish()
}

// recordLevel1Seed serves a node that asks as the first release does, by altering a setting.
func (d *decision) recordLevel1Seed(change configChange) {
	for _, op := range change.ops {
		asked := &metadata.ConfigRecord{Resource: change.resource, Name: op.Name, Value: op.Value}
		d.recordFirstRecords(d.image.Level1SeedTopic(asked))
	}
}

// recordFirstRecords takes nil for a topic that has been deleted since.
func (d *decision) recordFirstRecords(topic *metadata.Topic) {
	if topic != nil && !d.image.Seed().HasFirstRecords(topic.ID) {
		d.apply(d.image.FirstRecordsWritten(topic))
	}
}
