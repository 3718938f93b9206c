# yaml-language-server: $schema=../../schemas/job.schema.json
name: Daily Report
schedule:
  expr: "0 20 * * *"
  tz: Asia/Taipei
payload:
  message: 產生今日摘要
delivery:
  mode: announce
  channel: whatsapp
  to: "+1234567890"
