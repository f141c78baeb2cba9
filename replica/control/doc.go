// Package control is a node's part in the control plane, which Kafka calls KRaft. Every
// node follows the cluster's metadata through it, a broker keeps its registration alive,
// and on the leader of the quorum it runs the active controller. It joins three packages
// that do not know each other's workings: controller decides, quorum replicates, and
// metadata holds the result.
//
// # How a change reaches the image
//
// Take a request to create a topic.
//
//  1. The broker that got it passes it to Plane.Call, which gives it an id and sends it
//     to whichever node leads the quorum, again and again until one answers.
//  2. There activeController.decide waits for its turn, and gives the controller the
//     request and the latest image. It gets records and a reply, and nothing has changed.
//  3. The records and the reply become one entry of the Raft log. It is committed once a
//     majority of the voters has synced it.
//  4. Every node hands the committed entry to machine.Apply, which makes the next
//     metadata.Image. Voters have the entry from Raft; other brokers fetch it as observers.
//  5. The active controller now ends its turn, and answers with the entry's index.
//  6. On each node Plane.publish passes the difference to Options.OnChange, which opens
//     logs and changes leaders. Call returns once its own node has got that far, so the
//     client's next request to that broker finds the topic.
//
// Only one entry is under way at a time, so each decision is made on committed state.
// Kafka's controller runs ahead of its log instead, and must undo that when it is
// deposed. The reply is in the entry so that, if the answer is lost, any later
// controller can repeat it and does not say that the topic already exists.
//
// It is not offered to other programs.
package control
