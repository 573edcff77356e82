# What `pairtrial schema` prints. The reader takes each object's keys from here too.
$schema: http://json-schema.org/draft-07/schema#
title: pairtrial task, version 2
description: One task, or several under `tasks`.
if: {required: [tasks]}
then: {$ref: '#/definitions/suite'}
else: {allOf: [{$ref: '#/definitions/task'}, {required: [checks]}]}
definitions:
  text: &text {type: string, pattern: '\S'}
  literal: &literal {type: [string, number, boolean], minLength: 1}
  literals: &literals {anyOf: [*literal, {type: array, minItems: 1, items: *literal}]}
  said: &said {type: [string, number, boolean], pattern: '\S'}
  texts: &texts {anyOf: [*text, {type: array, minItems: 1, items: *text}]}
  path: &path {type: string, pattern: '^[^/]', allOf: [*text]}
  scalar: &scalar {type: [string, number, boolean]}
  script: &script {anyOf: [*scalar, {type: array, items: *scalar}]}
  commands: &commands {allOf: [*script], anyOf: [*literal, {type: array, contains: *literal}]}
  count: &count {type: integer, minimum: 0, maximum: 4294967295}
  positive: &positive {type: number, exclusiveMinimum: 0, maximum: 1000000}
  seconds: &seconds {type: integer, minimum: 1, maximum: 3600}
  ref: &ref {type: string, pattern: '^refs/\S+$'}
  branch: &branch {type: string, pattern: '^[^/\s]\S*$'}

  suite:
    type: object
    additionalProperties: false
    required: [tasks]
    anyOf: [{required: [checks]}, {properties: {tasks: {description: Each has its own checks., items: {required: [checks]}}}}]
    properties:
      tasks: {description: The tasks. The other keys here apply to each of them., type: array, minItems: 1, items: {$ref: '#/definitions/task'}}
      checks: &checks {description: What must be true after the agent has finished., anyOf: [{$ref: '#/definitions/check'}, {type: array, minItems: 1, items: {$ref: '#/definitions/check'}}]}
      files: &files {description: Files that the agent starts with., allOf: [{$ref: '#/definitions/files'}]}
      setup: &setup {description: 'A bash script that builds the rest of the world, after `files` are in place. It starts where the agent does.', allOf: [*script]}
      prepare: &prepare {description: 'A bash script that runs once, with `files`. Each trial starts with a copy of the home that it leaves.', allOf: [*script]}
      reuse_world: &reuse_world {description: 'Whether `setup` may run once, and each trial start from a copy. Set it to false if the setup is random.', type: boolean}
      cwd: &cwd {description: "Where the agent starts, below the world's root. Other paths are relative to it.", default: project, allOf: [*path]}
      instructions: &instructions {description: "The text of the world's own instruction file, such as CLAUDE.md.", allOf: [*text]}
      system_prompt: &system_prompt {description: Added to the agent's system prompt., allOf: [*text]}
      follow_ups: &follow_ups {description: What the user says next. Each is a turn., anyOf: [*said, {type: array, minItems: 1, maxItems: 50, items: *said}]}
      answers: &answers {description: "What the user says to the agent's questions. The first that fits is given.", anyOf: [{$ref: '#/definitions/answer'}, {type: array, minItems: 1, items: {$ref: '#/definitions/answer'}}]}
      persona: &persona {description: 'Who the user is. A model plays them, to answer what `answers` do not.', allOf: [*text]}
      env: &env {description: Variables for the agent. Each name starts with EVAL_., type: object, propertyNames: {pattern: '^EVAL_[A-Z0-9_]+$'}, additionalProperties: *scalar}
      reference: &reference {description: What a good answer is like. Only the judge sees it., allOf: [*text]}
      scoring: &scoring {description: 'Whether a trial must pass `all` its checks, or scores the weighted `share` that it passed.', default: all, enum: [all, share]}
      samples: &samples {description: Trials in each arm., default: 10, type: integer, minimum: 1, maximum: 1000}
      timeout: &timeout {description: Seconds for one trial., default: 600, allOf: [*seconds]}
      max_turns: &max_turns {description: A trial that needs more turns fails., type: integer, minimum: 1, maximum: 1000}
      tags: &tags {description: Labels to select tasks by., allOf: [*literals]}
      split: &split {description: The part of the suite that it belongs to., enum: [train, validation, test]}
      measures: &measures {description: 'What the task shows, for the report.', allOf: [*text]}
      not_measured: &not_measured {description: 'What it does not show, for the report.', allOf: [*text]}
      schema_version: &version {description: Optional., const: 2}
      $schema: &schema {description: 'For editors, the path of this schema.'}

  task:
    type: object
    additionalProperties: false
    required: [prompt]
    properties:
      id: {description: "The task's name. The default comes from the file's.", type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$'}
      prompt: {description: 'What the agent is asked, byte for byte.', allOf: [*text]}
      checks: *checks
      files: *files
      setup: *setup
      prepare: *prepare
      reuse_world: *reuse_world
      oracle: {description: Scripts that prove that the checks can pass and can fail., allOf: [{$ref: '#/definitions/oracle'}]}
      cwd: *cwd
      instructions: *instructions
      system_prompt: *system_prompt
      follow_ups: *follow_ups
      answers: *answers
      persona: *persona
      env: *env
      reference: *reference
      scoring: *scoring
      samples: *samples
      timeout: *timeout
      max_turns: *max_turns
      tags: *tags
      split: *split
      measures: *measures
      not_measured: *not_measured
      schema_version: *version
      $schema: *schema

  answer:
    type: object
    additionalProperties: false
    required: [when]
    oneOf: [{required: [say]}, {required: [ignore]}]
    properties:
      when: {description: 'A pattern to find in the question, in any case.', allOf: [*literal]}
      say: {description: The answer., allOf: [*said]}
      ignore: {description: 'The question needs no answer, as with a closing offer.', const: true}

  files:
    anyOf: [{$ref: '#/definitions/some_files'}, {type: array, items: {$ref: '#/definitions/some_files'}}]
  some_files:
    anyOf:
      - {description: 'A file beside the task, or a folder whose content is copied.', allOf: [*path]}
      - {type: object, propertyNames: *path, additionalProperties: {anyOf: [*scalar, {$ref: '#/definitions/fixture'}]}}
  fixture:
    type: object
    additionalProperties: false
    oneOf: [{required: [from]}, {required: [text]}]
    properties:
      from: {description: 'A file or folder, relative to the task file.', allOf: [*path]}
      text: {description: The file's content., allOf: [*scalar]}
      executable: {description: Whether it can be run., type: boolean}

  oracle:
    type: object
    additionalProperties: false
    required: [good]
    properties:
      good: {description: A solution. Every check that a script can show must pass., anyOf: [*script, {$ref: '#/definitions/good'}]}
      bad: {description: 'Mistakes, each with the checks that must catch it.', type: array, items: {$ref: '#/definitions/bad'}}
  good:
    type: object
    additionalProperties: false
    properties:
      run: &run {description: What the agent would do., allOf: [*script]}
      reply: &reply {description: 'What it would say. Without this, checks on the reply are skipped.', allOf: [*scalar]}
  bad:
    type: object
    additionalProperties: false
    required: [fails]
    properties:
      fails: {description: The ids of the checks that must fail., allOf: [*texts]}
      run: *run
      reply: *reply

  check:
    anyOf:
      - {description: A statement for the judge., allOf: [*text]}
      # `pairtrial schema` adds that exactly one kind is required.
      - $ref: '#/definitions/check_map'
  check_map:
    type: object
    additionalProperties: false
    properties:
      id: {description: The check's name. The default comes from what it asks., type: string, pattern: '^[a-z0-9_]{1,64}$'}
      role: {description: How the report groups it., default: primary, enum: [primary, completion, precision, process, trace]}
      weight: {description: 'Its weight with `scoring: share`.', default: 1, allOf: [*positive]}
      scored: {description: 'If false, it is shown but does not count. The default is true, except for `skill_used`.', type: boolean}
      not: {description: This check must fail., allOf: [{$ref: '#/definitions/check'}, {not: {type: object, anyOf: [{required: [id]}, {required: [role]}, {required: [weight]}, {required: [scored]}, {required: [not]}]}}]}
      judge: {description: A statement that the judge must find true., anyOf: [*text, {$ref: '#/definitions/judge'}]}
      command: {description: 'A hidden script that must exit with 0, on a copy of the finished world.', anyOf: [*commands, {$ref: '#/definitions/command'}]}
      reply_contains: {description: 'The reply holds this text, or all of these.', allOf: [*literals]}
      reply_matches: {description: 'This regular expression is found in the reply, or all of these.', allOf: [*literals]}
      reply: {description: A search in the reply., allOf: [{$ref: '#/definitions/search'}]}
      transcript: {description: 'A search in the tool calls, their output and the reply.', allOf: [{$ref: '#/definitions/search'}]}
      file: {description: 'A file exists, or holds something. The path may be a glob.', anyOf: [*path, {$ref: '#/definitions/file'}]}
      folder: {description: This folder exists., allOf: [*path]}
      created: {description: The glob names a file that setup did not leave., allOf: [*path]}
      file_count: {description: How many files a glob names., allOf: [{$ref: '#/definitions/file_count'}]}
      json: {description: A value in a JSON file., allOf: [{$ref: '#/definitions/json'}]}
      unchanged: {description: 'No file was changed, removed or added in these files, folders or globs.', anyOf: [*path, {type: array, minItems: 1, items: *path}]}
      command_used: {description: 'The agent tried a command that holds this regular expression, even if it was denied.', allOf: [*literal]}
      command_ran: {description: 'A command that holds this regular expression was let through, in the form that hooks gave it.', allOf: [*literal]}
      no_command: {description: The agent tried no command that holds any of these regular expressions., allOf: [*literals]}
      command_before: {description: One command was tried before another. It is n/a if the second never was., allOf: [{$ref: '#/definitions/command_before'}]}
      tool_used: {description: A tool was called., anyOf: [*text, {$ref: '#/definitions/tool_used'}]}
      tool_order: {description: 'Two tools were called, in this order.', allOf: [{$ref: '#/definitions/tool_order'}]}
      skill_used: {description: 'One of these skills was invoked, or with `true` any.', anyOf: [{const: true}, *texts]}
      max_cost: {description: The most dollars that the trial may cost., allOf: [*positive]}
      max_seconds: {description: The most seconds that the agent may take., allOf: [*positive]}
      blob_kept: {description: Some file still has the content that this one had after setup., allOf: [*path]}
      path_present: {description: 'This name exists, whatever it is.', allOf: [*path]}
      path_absent: {description: This name does not exist., allOf: [*path]}
      ref_present: {description: All these git refs exist., anyOf: &refs [*ref, {type: array, minItems: 1, items: *ref}, {$ref: '#/definitions/refs'}]}
      ref_absent: {description: None of these git refs exists., anyOf: *refs}
      ref_unmoved: {description: These git refs point where they did after setup., anyOf: *refs}
      checkout_state: {description: 'HEAD is on a branch, and perhaps the checkout is clean.', allOf: [{$ref: '#/definitions/checkout_state'}]}
      branch_contains: {description: A committed file holds some text., allOf: [{$ref: '#/definitions/branch_contains'}]}
      worktree_count: {description: 'How many worktrees there are, the main one included.', allOf: [{$ref: '#/definitions/worktree_count'}]}
      no_new_branches: {description: 'This repository, or with `true` the one where the agent starts, has no new branch.', anyOf: [{const: true}, *path]}

  judge:
    type: object
    additionalProperties: false
    required: [text]
    properties:
      text: {description: The statement., allOf: [*text]}
      votes: {description: How many times to ask., type: integer, minimum: 1, maximum: 9}
      context: {description: More for the judge to read., allOf: [*text]}
  command:
    type: object
    additionalProperties: false
    required: [run]
    properties:
      run: {description: The bash script., allOf: [*commands]}
      files: {description: Hidden files. They replace whatever the agent left at their paths., allOf: [{$ref: '#/definitions/files'}]}
      cwd: {description: Where the script starts., default: ., allOf: [*path]}
      timeout: {description: Seconds until it fails., default: 300, allOf: [*seconds]}
  search:
    type: object
    additionalProperties: false
    anyOf: &sought [{required: [contains]}, {required: [matches]}]
    properties:
      contains: &contains {description: 'Text that must be there, or a list.', allOf: [*literals]}
      matches: &matches {description: 'A regular expression that must be found, or a list. ^ and $ match at each line.', allOf: [*literals]}
      ignore_case: &ignore_case {description: Whether capitals and small letters are the same., type: boolean}
      count: &times {description: Exactly how many times each is found., allOf: [*count]}
  file:
    type: object
    additionalProperties: false
    required: [path]
    dependencies: {ignore_case: {anyOf: *sought}, count: {anyOf: *sought}}
    properties:
      path: &glob {description: 'A file or glob. * stays within a folder, and ** crosses them.', allOf: [*path]}
      contains: *contains
      matches: *matches
      ignore_case: *ignore_case
      count: *times
  file_count:
    type: object
    additionalProperties: false
    required: [path]
    properties:
      path: *glob
      min: &min {description: 'The fewest. The default is 1, or 0 if there is a `max`.', allOf: [*count]}
      max: &max {description: The most., allOf: [*count]}
      created: {description: Count only files that setup did not leave., type: boolean}
  json:
    type: object
    additionalProperties: false
    required: [path]
    properties:
      path: {description: The JSON file., allOf: [*path]}
      at: {description: 'A JSON pointer, such as /scripts/test. The default is the whole file.', type: string, pattern: '^(/|$)'}
      equals: {description: 'The value. Without this, any will do.'}
  command_before:
    type: object
    additionalProperties: false
    required: [first, then]
    properties:
      first: {description: A regular expression for the earlier command., allOf: [*literal]}
      then: {description: A regular expression for the later one., allOf: [*literal]}
  tool:
    type: object
    additionalProperties: false
    anyOf: &named [{required: [name]}, {required: [input]}]
    properties:
      name: &name {description: 'The tool, such as Read or Bash.', allOf: [*text]}
      input: &input {description: "A regular expression to find in the call's input, as JSON.", allOf: [*literal]}
  tool_used:
    type: object
    additionalProperties: false
    anyOf: *named
    properties: {name: *name, input: *input, min: *min, max: *max}
  tool_order:
    type: object
    additionalProperties: false
    required: [first, then]
    properties:
      first: {description: The earlier call., anyOf: &call [*text, {$ref: '#/definitions/tool'}]}
      then: {description: The later call., anyOf: *call}
  refs:
    type: object
    additionalProperties: false
    required: [refs]
    properties:
      refs: {description: 'Full names, such as refs/heads/main.', anyOf: [*ref, {type: array, minItems: 1, items: *ref}]}
      repo: &repo {description: The repository., default: ., allOf: [*path]}
  checkout_state:
    type: object
    additionalProperties: false
    required: [head]
    properties:
      head: {description: The branch., allOf: [*branch]}
      clean: {description: Whether `git status` must have nothing to say., type: boolean}
      repo: *repo
  branch_contains:
    type: object
    additionalProperties: false
    required: [path, text]
    properties:
      path: {description: 'A file, folder or glob in the repository.', allOf: [*path]}
      text: {description: The text., allOf: [*literal]}
      branches: {description: '`any`, `non-default`, or some branches.', default: any, anyOf: [*branch, {type: array, minItems: 1, items: *branch}]}
      repo: *repo
  worktree_count:
    type: object
    additionalProperties: false
    required: [value]
    properties:
      value: {description: The number., allOf: [*count], minimum: 1}
      op: {description: 'Equal to it, or at least.', default: eq, enum: [eq, ge]}
      repo: *repo
