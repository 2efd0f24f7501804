public_url: https://mesh.example.com
agents:
  responder:
    brief: {}
    channels:
      pagerduty:
        deliver_replies: true
