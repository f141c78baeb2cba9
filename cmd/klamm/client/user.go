package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/klamm-io/klamm/broker/tools"
)

func userFamily() *cobra.Command {
	return family("user", "List, set and delete users with SCRAM passwords", userList(), userSet(), userDelete())
}

func userList() *cobra.Command {
	return define(&cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Example: "  klamm user list",
		Short: "List the users that the cluster stores, and not those of its settings",
	}, connected(func(s *session) error {
		users, err := tools.Users(s.ctx, s.kafka)
		if err != nil {
			return err
		}
		var rows [][]any
		for _, user := range users {
			rows = append(rows, []any{user.Name, strings.Join(user.Mechanisms, ", ")})
		}
		return s.result(users, func() { s.list("USER|MECHANISMS", rows, "The cluster stores no users. klamm user set NAME makes one.") })
	}))
}

func userSet() *cobra.Command {
	return define(&cobra.Command{
		Use:        "set NAME",
		SuggestFor: []string{"create", "add", "update", "passwd"},
		Short:      "Create a user, or change its password",
		Long: "Create a user, or change its password, for SCRAM-SHA-256 and SCRAM-SHA-512. It asks for\n" +
			"the password, or takes the first line of standard input, so that no process list shows it.",
		Example: "  echo correct-horse | klamm user set alice",
	}, connected(func(s *session) error {
		password, err := s.readPassword()
		if err == nil {
			err = tools.SetUser(s.ctx, s.kafka, s.args[0], password)
		}
		if err != nil {
			return err
		}
		return s.result(map[string]any{"user": s.args[0]}, func() { s.line("Set the password of %s.", s.args[0]) })
	}))
}

func (s *session) readPassword() (string, error) {
	read := func() (string, error) {
		lines := bufio.NewScanner(s.cmd.InOrStdin())
		lines.Scan()
		return lines.Text(), lines.Err()
	}
	if s.interactive() {
		terminal := int(s.cmd.InOrStdin().(*os.File).Fd())
		state, err := term.GetState(terminal)
		if err != nil {
			return "", err
		}
		defer func() { _ = term.Restore(terminal, state) }() // After a signal, typing would stay hidden.
		read = func() (string, error) { return s.askPasswordTwice(terminal) }
	}
	type answer struct {
		password string
		err      error
	}
	answers := make(chan answer, 1)
	go func() { // As in confirm.
		password, err := read()
		answers <- answer{password, err}
	}()
	select {
	case a := <-answers:
		return a.password, a.err
	case <-s.ctx.Done():
		return "", context.Cause(s.ctx)
	}
}

func (s *session) askPasswordTwice(terminal int) (string, error) {
	var typed [2]string
	for i, prompt := range []string{"New password: ", "Once more: "} {
		fmt.Fprint(s.err, prompt)
		password, err := term.ReadPassword(terminal)
		if fmt.Fprintln(s.err); err != nil {
			return "", err
		}
		typed[i] = string(password)
	}
	if typed[0] != typed[1] {
		return "", errors.New("the passwords differ, so nothing was changed")
	}
	return typed[0], nil
}

func userDelete() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use:        "delete NAME...",
		SuggestFor: []string{"rm", "remove"},
		Short:      "Delete users",
		Long:       "Delete users. Their ACLs and quotas stay. On a terminal, it asks first.",
		Example:    "  klamm user delete alice",
	}
	yesFlag(command, &yes)
	return define(command, connected(func(s *session) error {
		find := func(name string) error {
			_, err := tools.FindUser(s.ctx, s.kafka, name)
			return err
		}
		return s.deleteNamed(deletion{"user", "password", find, tools.DeleteUser}, yes)
	}))
}
