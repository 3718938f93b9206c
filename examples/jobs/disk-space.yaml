# yaml-language-server: $schema=../../schemas/job.schema.json
name: Disk Space
description: A command. It needs no agent and costs nothing.
schedule:
  expr: "*/30 * * * *"
payload:
  argv: [df, -h, .]
  timeoutSeconds: 30
