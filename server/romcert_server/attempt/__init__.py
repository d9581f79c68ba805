"""One attempt at a job, in a process of its own.

SciPy holds the interpreter's lock for long, which would stop a runner from renewing its lease,
and a thread cannot be cancelled. A process can.
"""
