"""`steadywatch init`: a first settings file, from a look at a broker or a PLC."""
