# yaml-language-server: $schema=../../schemas/job.schema.json
name: Inbox Reminder
schedule:
  expr: "0 8,12,16,20 * * *"
sessionTarget: main
wakeMode: now
payload:
  text: 提醒：該檢查信箱了
