apiVersion: 1
contactPoints:
  - orgId: 1
    name: steadywatch-operator  # every rule names it
    receivers:
      # For e-mail, Telegram, Teams or a pager, change the type and its settings.
      - uid: steadywatch-operator
        type: webhook
        settings:
          url: $ALERT_WEBHOOK_URL
          httpMethod: POST
        disableResolveMessage: false
