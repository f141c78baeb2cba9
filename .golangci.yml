version: "2"
run:
  tests: true
  allow-parallel-runners: true
  build-tags: [containers, release]
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, revive, unconvert, unparam, copyloopvar, durationcheck]
  settings:
    errcheck:
      exclude-functions: [crypto/rand.Read, fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (io.Closer).Close, (net.Conn).Close, (net.Listener).Close]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: package-comments
        - name: var-naming
        - name: error-return
        - name: error-naming
        - name: indent-error-flow
        - name: receiver-naming
        - name: superfluous-else
    # Imports point one way: protocol <- storage <- replica <- broker <- cmd.
    depguard:
      rules:
        protocol:
          files: ["${base-path}/protocol/**"]
          list-mode: lax
          allow: [github.com/klamm-io/klamm/protocol]
          deny:
            - pkg: github.com/klamm-io/klamm
              desc: protocol imports nothing else of ours
        storage:
          files: ["${base-path}/storage/**"]
          list-mode: lax
          allow: [github.com/klamm-io/klamm/protocol, github.com/klamm-io/klamm/storage]
          deny:
            - pkg: github.com/klamm-io/klamm
              desc: storage imports only protocol
        replica:
          files: ["${base-path}/replica/**"]
          list-mode: lax
          allow: [github.com/klamm-io/klamm/protocol, github.com/klamm-io/klamm/storage, github.com/klamm-io/klamm/replica]
          deny:
            - pkg: github.com/klamm-io/klamm
              desc: replica imports only protocol and storage
        coordinator:
          files: ["${base-path}/coordinator/**"]
          list-mode: lax
          allow: [github.com/klamm-io/klamm/protocol, github.com/klamm-io/klamm/replica/metadata, github.com/klamm-io/klamm/coordinator]
          deny:
            - pkg: github.com/klamm-io/klamm
              desc: coordinator imports only protocol and replica/metadata
        broker:
          files: ["${base-path}/broker/**"]
          list-mode: lax
          deny:
            - pkg: github.com/klamm-io/klamm/cmd
              desc: broker does not import the command line
            - pkg: github.com/klamm-io/klamm/compat-tests
              desc: broker does not import the test suites
            - pkg: github.com/spf13/cobra
              desc: programs that embed the broker must not inherit the command line's dependencies
