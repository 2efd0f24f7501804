-- In:  the session key.
-- Out: its view in full, which is empty if there is no such session.

return view(take(), true)
