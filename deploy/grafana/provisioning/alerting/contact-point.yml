apiVersion: 1
contactPoints:
  - orgId: 1
    name: steadywatch-operator  # every rule names it
    receivers:
      # For Telegram, Teams or a pager, change the type and its settings.
      # E-mail also needs SMTP_HOST and SMTP_FROM in .env: see docs/agent.md.
      - uid: steadywatch-operator
        type: webhook
        settings:
          url: $ALERT_WEBHOOK_URL
          httpMethod: POST
        disableResolveMessage: false
