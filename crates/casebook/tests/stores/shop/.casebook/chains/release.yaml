args: {version: {required: true}}
steps:
  - name: notes
    prompt: "Write the notes for {{ args.version }}."
    gates:
      - content: {min_length: 5}
      - {command: "echo untidy; false", mode: advisory}
      - {review: Names every change, attempts: 1}
  - name: ship
    prompt: "Publish these: {{ steps.notes.output }}"
    gates: [approval]
