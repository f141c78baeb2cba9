package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// User is one whose SCRAM password the cluster stores. Users from a settings file are not among them.
type User struct {
	Name       string   `json:"name"`
	Mechanisms []string `json:"mechanisms"`
}

// scramIterations is twice Kafka's minimum, and what every client accepts.
const scramIterations = 8192

var scramMechanisms = []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512}

// Users lists the users in order of name.
func Users(ctx context.Context, client *kgo.Client) ([]User, error) {
	described, err := kadm.NewClient(client).DescribeUserSCRAMs(ctx)
	if err = cmp.Or(err, described.Error()); err != nil {
		return nil, fmt.Errorf("list the users: %w", err)
	}
	users := []User{}
	for _, d := range described.Sorted() {
		user := User{Name: d.User}
		for _, credential := range d.CredInfos {
			user.Mechanisms = append(user.Mechanisms, credential.Mechanism.String())
		}
		slices.Sort(user.Mechanisms)
		users = append(users, user)
	}
	return users, nil
}

// FindUser returns the named user, or an error that matches ErrNotFound.
func FindUser(ctx context.Context, client *kgo.Client, name string) (User, error) {
	users, err := Users(ctx, client)
	var names []string
	for _, user := range users {
		if names = append(names, user.Name); user.Name == name {
			return user, nil
		}
	}
	return User{}, cmp.Or(err, notFound("user", name, names))
}

// SetUser creates a user or changes its password. It sets both SCRAM mechanisms, so that no old password works on.
func SetUser(ctx context.Context, client *kgo.Client, name, password string) error {
	if name == "" || password == "" {
		return errors.New("a user needs a name and a password")
	}
	for _, mechanism := range scramMechanisms { // A request may name a user only once.
		upsert := kadm.UpsertSCRAM{User: name, Mechanism: mechanism, Iterations: scramIterations, Password: password}
		replies, err := kadm.NewClient(client).AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{upsert})
		if err = cmp.Or(err, refused(replies[name].Err, replies[name].ErrMessage)); err != nil {
			return fmt.Errorf("set the %v password of %q: %w", mechanism, name, err)
		}
	}
	awaitUser(ctx, client, name, len(scramMechanisms))
	return nil
}

// DeleteUser deletes a user's passwords, and leaves its ACLs and quotas.
func DeleteUser(ctx context.Context, client *kgo.Client, name string) error {
	if _, err := FindUser(ctx, client, name); err != nil {
		return err
	}
	for _, mechanism := range scramMechanisms {
		replies, err := kadm.NewClient(client).AlterUserSCRAMs(ctx, []kadm.DeleteSCRAM{{User: name, Mechanism: mechanism}}, nil)
		err = cmp.Or(err, refused(replies[name].Err, replies[name].ErrMessage))
		if err != nil && !errors.Is(err, kerr.ResourceNotFound) {
			return fmt.Errorf("delete the %v password of %q: %w", mechanism, name, err)
		}
	}
	awaitUser(ctx, client, name, 0)
	return nil
}

func awaitUser(ctx context.Context, client *kgo.Client, name string, credentials int) {
	awaitBrokers(ctx, client, func(ctx context.Context, broker kmsg.Requestor) bool {
		request := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()
		request.Users = []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: name}}
		reply, err := request.RequestWith(ctx, broker)
		return err != nil || len(reply.Results) != 1 || len(reply.Results[0].CredentialInfos) == credentials
	})
}
