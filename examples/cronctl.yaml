# yaml-language-server: $schema=../schemas/project.schema.json
project: examples
timezone: Asia/Taipei
paused: false # true switches every job off

# A store of its own, so these jobs never reach your OpenClaw.
target:
  store: .cronctl/jobs.json

defaults:
  payload:
    timeoutSeconds: 300

environments:
  staging:
    target:
      store: .cronctl/staging/jobs.json
    paused: true

# The agent jobs run once there is an agent, and are delivered once there are channels.
# Put your own recipients in the job files first.
#
# runtime:
#   agent:
#     model: anthropic/claude-sonnet-4-5
#   channels:
#     telegram: "tgram://${env:TELEGRAM_TOKEN}/{to}"
