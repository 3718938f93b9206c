# yaml-language-server: $schema=../../schemas/job.schema.json
name: Stretch
description: An interval. The event waits for the next heartbeat.
schedule:
  every: 1h
wakeMode: next-heartbeat
payload:
  text: Suggest a short break, if I have been working for a while.
