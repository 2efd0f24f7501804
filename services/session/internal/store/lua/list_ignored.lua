-- Out: the messages that had no session, newest first.

return call('XREVRANGE', keys.ignored, '+', '-')
