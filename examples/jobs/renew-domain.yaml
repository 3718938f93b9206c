# yaml-language-server: $schema=../../schemas/job.schema.json
name: Renew the Domain
description: A one-shot. It is deleted from the store once it has run.
schedule:
  at: "2035-02-20T14:00:00+08:00"
payload:
  text: Remind me to renew the domain.
