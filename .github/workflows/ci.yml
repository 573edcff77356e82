name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Let bubblewrap have user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # The sandbox's tests start as root, and then become an ordinary user.
      - run: sudo --preserve-env=CI env PATH="$PATH" RUSTUP_HOME="$HOME/.rustup" .ci/run

  install:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq musl-tools pre-commit
      - run: scripts/test-install

  # The Action on real runners, with the stand-in agent, which spends nothing.
  action:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Make a repository with an edited skill
        run: |
          git init -q sample && cd sample
          mkdir -p skills/habits evals
          printf -- '---\nname: habits\ndescription: Good habits\n---\n' >skills/habits/SKILL.md
          echo '{"prompt": "fake: run touch done", "checks": [{"file": "done"}]}' >evals/task.json
          for words in 'Be careful.' "Be brief, in run $GITHUB_RUN_ID."; do
            echo "$words" >>skills/habits/SKILL.md
            git add -A && git -c user.name=Test -c user.email=test@example.invalid commit -qm "$words"
          done
      - id: pairtrial
        uses: ./
        with:
          anthropic-api-key: made-up-key
          working-directory: sample
          base: HEAD~
          samples: 4
          args: --claude ../tests/fixtures/fake-claude
      - run: test "$RESULT" = passed
        env:
          RESULT: ${{ steps.pairtrial.outputs.result }}
