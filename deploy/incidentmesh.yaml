public_url: http://localhost:3000
agents:
  responder:
    brief: {}
    channels:
      pagerduty:
        deliver_replies: true
