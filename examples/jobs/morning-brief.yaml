# yaml-language-server: $schema=../../schemas/job.schema.json
name: Morning Brief
schedule:
  expr: "0 8 * * *"
  tz: Asia/Taipei
payload:
  message: 整理今天的行事曆和待辦事項
  timeoutSeconds: 300
delivery:
  mode: announce
  channel: whatsapp
  to: "+1234567890"
runtime:
  catchUp: 2h # a morning brief is no use in the evening
