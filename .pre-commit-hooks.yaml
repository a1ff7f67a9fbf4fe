- id: rulegen-fmt
  name: rulegen fmt --check
  description: Fail if a rule file is not in the standard layout.
  entry: rulegen fmt --check
  language: python
  files: \.rules$
- id: rulegen-check
  name: rulegen check
  description: Fail if a rule file has errors, dead rules or stale figures.
  entry: rulegen check
  language: python
  files: \.rules$
