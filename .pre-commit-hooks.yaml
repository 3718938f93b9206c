- id: cronctl-validate
  name: cronctl validate
  description: Check the project's job files. For a project in a subfolder, set args to [-C, FOLDER].
  entry: cronctl validate
  language: python
  # A prompt file, a default or a deletion can break any job, so the whole project is checked.
  always_run: true
  pass_filenames: false
