name: refactor
description: Change structure and keep behaviour. The tests that passed before must pass after.
args:
  goal: {type: string, description: What to restructure}
  suite: {type: string, description: "Tests that must not break: a test path, or a shell line"}
steps:
  - name: baseline
    prompt: |
      Prepare to refactor{% if args.goal %}: {{ args.goal }}{% else %}.{% endif %}
      Find the tests that cover the code, and add some where there are none. Before you change the code, call `probe`
      with them as `test`; the verdict must be `passed`.
      Then call `chain` `submit` with your plan as `output` and that id, such as `e1`, as `evidence`.
    gates:
      - evidence: {verdict: passed, of: test}
        attempts: 3
        skippable: false
        hint: If tests fail already, fix them first or choose those that pass.
  - name: restructure
    prompt: |
      Carry out the plan{% if steps.baseline.output %}: {{ steps.baseline.output }}{% else %}.{% endif %}
      Keep the behaviour and the tests' assertions. Call `chain` `submit` with what you changed as `output`.
      The server runs the same tests again, and they must still pass.
    gates:
      - evidence: {recheck: baseline}
        attempts: 3
        skippable: false
        hint: Call `probe` with `recheck` and the baseline's id after each small change to find the one that breaks it.
