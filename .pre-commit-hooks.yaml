- id: skillsd-check
  name: skillsd check
  description: Find mistakes in Agent Skills, commands and agent files.
  entry: skillsd check --quiet
  language: python
  # Deleting or renaming one file can break another, and unchanged files come from the cache.
  pass_filenames: false
  always_run: true
