name: add-feature
description: Add behaviour test first. The new test must fail before the change and pass after it.
args:
  feature: {type: string, description: What to add}
  suite: {type: string, description: "Tests that must not break: a test path, or a shell line"}
steps:
  - name: specify
    prompt: |
      Write a test for the new behaviour{% if args.feature %}: {{ args.feature }}{% else %}.{% endif %}
      Add only the stubs that it needs to build. Call `probe` with that `test`; the verdict must be `failed`.
      Then call `chain` `submit` with what the test demands as `output` and that id, such as `e1`, as `evidence`.
    gates:
      - evidence: {verdict: failed, of: test}
        attempts: 3
        skippable: false
        hint: The test must run and fail for want of the feature. One that passes already shows nothing.
  - name: implement
    prompt: |
      Make the test pass{% if steps.specify.output %}: {{ steps.specify.output }}{% else %}.{% endif %}
      Leave the test as it is. Call `chain` `submit` with what you changed as `output`; the server runs the test again.
    gates:
      - evidence: {recheck: specify}
        attempts: 3
        skippable: false
        hint: Call `probe` with `recheck` and the test's evidence id to try a change without using up an attempt.
  - name: verify
    prompt: |
      Tidy the change and update the documents that it touches. Then call `probe` with the whole suite as `test`.
      Call `chain` `submit` with a summary as `output` and that id as `evidence`.
    gates:
      - evidence: {verdict: passed, of: suite}
        attempts: 3
        hint: Run the suite after your last edit, or its evidence is stale.
      - evidence: {recheck: specify}
        attempts: 3
        skippable: false
        hint: The new test must still pass after tidying.
