# Tests the example skill. Only the skill says where a change is recorded, so an agent without it should fail.

# All that the agent is told.
prompt: Make greet.sh greet the name that it is given, as in "Hello, Ada", and record the change for the next release.

# Its world, made afresh for each trial.
files:
  greet.sh: |
    #!/usr/bin/env bash
    echo "Hello"
  CHANGELOG.md: |
    # Changelog

    ## 1.0
    - First release.

# A trial passes if all of these do.
checks:
  - id: greets
    command: test "$(bash greet.sh Ada)" = "Hello, Ada"
  - id: note_added
    created: changes/*.md
  - id: changelog_untouched
    unchanged: CHANGELOG.md

# `pairtrial check` plays these scripts in the agent's place, to prove that each check can pass and can fail.
oracle:
  good: |
    echo 'echo "Hello, $1"' > greet.sh
    mkdir changes
    echo 'greet.sh takes a name.' > changes/greet-by-name.md
  bad:
    - fails: [note_added, changelog_untouched]
      run: |
        echo 'echo "Hello, $1"' > greet.sh
        echo '- greet.sh takes a name.' >> CHANGELOG.md
    - fails: greets
      run: mkdir changes && echo 'greet.sh takes a name.' > changes/greet-by-name.md
