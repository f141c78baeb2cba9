package group

import (
	"maps"
	"slices"

	"github.com/klamm-io/klamm/coordinator/group/streams"
)

// Reconciliation of tasks
//
// A member of a streams group takes the three steps that consumer_reconcile.go describes: it
// gives up what is outside its target, confirms that, and gets the rest as others let go.
// There are two things to keep, where a consumer group has one:
//
//   - A task is active on one member at most.
//   - An instance has a task on one thread at most, in whatever role. Its threads share one
//     state directory, and would fight over the task's lock there.
//
// A task that stays with its member in another role is never taken away in between, since
// the client would close its stores. A standby remains one until it can become active. An
// active task becomes a standby at once, and is pending revocation as an active one.

// tasksState says how far a member is on the way to its target. The numbers are Kafka's.
type tasksState int8

const (
	tasksStable     tasksState = 1
	unrevokedTasks  tasksState = 2 // it has yet to confirm that it gave tasks up
	unreleasedTasks tasksState = 3 // others have yet to give up tasks of its target
)

// currentTasks is the tasks that a member may be running. Its maps are never modified.
type currentTasks struct {
	epoch, previousEpoch        int32
	state                       tasksState
	assigned, pendingRevocation streams.Tasks
}

func (h *currentTasks) isReconciledTo(targetEpoch int32) bool {
	return h.state == tasksStable && h.epoch == targetEpoch
}

func (h *currentTasks) equal(other *currentTasks) bool {
	return h.epoch == other.epoch && h.previousEpoch == other.previousEpoch && h.state == other.state &&
		maps.Equal(h.assigned, other.assigned) && maps.Equal(h.pendingRevocation, other.pendingRevocation)
}

// runsSince returns the epoch from which the member may have had a task as an active one.
func (h *currentTasks) runsSince(task streams.Task) (epoch int32, runs bool) {
	duty := h.assigned[task]
	if duty.Role != streams.Active {
		duty = h.pendingRevocation[task]
	}
	return duty.Since, duty.Role == streams.Active
}

// mayStillHave reports whether a member could have one of the tasks. owned is nil if it did not say.
func mayStillHave(owned, tasks streams.Tasks) bool {
	return len(tasks) > 0 && (owned == nil || tasks.Overlaps(owned))
}

// reconcile returns a member's current tasks after its next step, or nil if there is none to take.
func (g *streamsGroup) reconcile(m *streamsMember, owned streams.Tasks) *currentTasks {
	targetEpoch, wanted := g.target.AssignmentEpoch(), g.target.Of(m.id)
	if m.isReconciledTo(targetEpoch) || m.state == unrevokedTasks && mayStillHave(owned, m.pendingRevocation) {
		return nil
	}
	next := currentTasks{epoch: m.epoch, previousEpoch: m.epoch, state: unrevokedTasks}
	if m.state == unrevokedTasks {
		next.epoch++ // it has finished one revocation, and a later target may call for another
	}
	next.assigned, next.pendingRevocation = splitTasks(m.assigned, wanted)
	if !mayStillHave(owned, next.pendingRevocation) {
		next.epoch, next.state, next.pendingRevocation = targetEpoch, tasksStable, nil
		for task, duty := range wanted {
			switch {
			case next.assigned[task].Role == duty.Role:
			case g.isHeldAgainst(m, task, duty.Role):
				next.state = unreleasedTasks
			case duty.Role == streams.Active:
				next.assigned[task] = streams.Duty{Role: streams.Active, Since: targetEpoch}
			default:
				next.assigned[task] = duty
			}
		}
	}
	if next.equal(&m.currentTasks) {
		return nil
	}
	return &next
}

// splitTasks returns what a member keeps of its tasks on the way to wanted, and what it must give up.
func splitTasks(assigned, wanted streams.Tasks) (kept, revoked streams.Tasks) {
	kept, revoked = streams.Tasks{}, streams.Tasks{}
	for task, duty := range assigned {
		switch role := wanted[task].Role; role {
		case 0:
			revoked[task] = duty
		case duty.Role, streams.Active:
			kept[task] = duty
		default:
			if kept[task] = wanted[task]; duty.Role == streams.Active {
				revoked[task] = duty
			}
		}
	}
	return kept, revoked
}

// isHeldAgainst reports whether another member must let go of a task before m can have it in that role.
func (g *streamsGroup) isHeldAgainst(m *streamsMember, task streams.Task, role streams.Role) bool {
	return slices.ContainsFunc(g.holders[task], func(holder *streamsMember) bool {
		_, runs := holder.runsSince(task)
		return holder != m && (holder.processID == m.processID || runs && role == streams.Active)
	})
}
