# Both always run, since an oracle can break when any fixture is changed or removed.
- id: pairtrial-check
  name: pairtrial check
  description: Validate tasks and prove their oracles. Builds pairtrial on first use.
  entry: pairtrial --check-oracles --if-present
  language: rust
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0

- id: pairtrial-check-installed
  name: pairtrial check
  description: Validate tasks and prove their oracles, with the pairtrial that is on PATH.
  entry: pairtrial --check-oracles --if-present
  language: system
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
