name: fix-bug
description: Reproduce a bug, find its cause and fix it. The server runs the reproduction again to check the fix.
args:
  bug: {type: string, description: What goes wrong}
  suite: {type: string, description: "Tests that must not break: a test path, or a shell line"}
steps:
  - name: reproduce
    prompt: |
      Reproduce the bug{% if args.bug %}: {{ args.bug }}{% else %}.{% endif %}
      Do not fix it yet. Call `why` with a `test` or a `command` that fails. Or call `probe`, with `timeout_ms` for a hang,
      or with `at` and an `expect` that says what should be true there.
      The verdict must be `failed`, and the same call must pass once the bug is fixed.
      Then call `chain` `submit` with the symptom as `output` and that id, such as `e1`, as `evidence`.
    gates:
      - evidence: {verdict: failed, of: run}
        attempts: 3
        skippable: false
        hint: Write `expect` as the correct behaviour, so that it is false now. Cite evidence from the current source.
  - name: diagnose
    prompt: |
      Find the cause{% if steps.reproduce.output %} of: {{ steps.reproduce.output }}{% else %}.{% endif %}
      Do not edit yet. If the suspects of `why` leave doubt, test it with `probe` or `trace`.
      State the cause with `think`, citing `evidence`:
      `e1:failed` for a check that failed, `e2` for one that passed. The thought's verdict must be `passed`.
      Then call `chain` `submit` with the cause as `output` and the thought's id, such as `t1`, as `evidence`.
    gates:
      - evidence: {verdict: passed, of: thought}
        attempts: 3
        skippable: false
        hint: Cite a thought (`t1`) that itself cites a probe or test. Failed evidence is cited as `e1:failed`.
  - name: fix
    prompt: |
      Fix the cause{% if steps.diagnose.output %}: {{ steps.diagnose.output }}{% else %}.{% endif %}
      Leave the reproduction and the existing tests as they are; you may add tests. Call `chain` `submit` with what you changed as `output`.
      The server runs the reproduction again, and it must now pass. So must the tests beside it that passed.
    gates:
      - evidence: {recheck: reproduce}
        attempts: 3
        skippable: false
        hint: Call `probe` with `recheck` and the reproduction's id to try a fix without using up an attempt.
