# yaml-language-server: $schema=../../schemas/job.schema.json
name: Report Script
schedule:
  expr: "0 9 * * 1-5"
sessionTarget: isolated
payload:
  message: 執行每日報告腳本
  model: anthropic/claude-sonnet-4-5
  timeoutSeconds: 600
delivery:
  mode: announce
  channel: telegram
  to: "9876543210"
