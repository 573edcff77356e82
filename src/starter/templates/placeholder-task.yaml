# A placeholder: it runs, but it does not test your skill yet. Rewrite it around a mistake that the
# agent makes without the skill. `pairtrial skills install` teaches your agent to do that with you.

# All that the agent is told. Ask as a user would, and do not give away what the skill says.
prompt: Make tool.sh print "starting" first when it is given --verbose, and document the flag.

# Its world, made afresh for each trial. `setup` can run a script there too.
files:
  tool.sh: |
    #!/usr/bin/env bash
    echo hello
  README.md: |
    # tool

# A trial passes if all of these do. A plain sentence in this list goes to a judge.
checks:
  - id: flag_works
    command: bash tool.sh --verbose | grep -x starting
  - id: quiet_without_it
    command: test "$(bash tool.sh)" = hello
  - id: documented
    file: {path: README.md, contains: --verbose}

# `pairtrial check` plays these scripts in the agent's place, to prove that each check can pass and can fail.
oracle:
  good: |
    echo 'if [ "${1-}" = --verbose ]; then echo starting; fi; echo hello' > tool.sh
    echo 'Add --verbose to see progress.' >> README.md
  bad:
    - fails: [quiet_without_it, documented]
      run: echo 'echo starting; echo hello' > tool.sh
    - fails: flag_works
      run: echo 'Add --verbose to see progress.' >> README.md
