"""Processes that do all work whose cost a request decides: parsing, checking and predicting.

A few bytes can ask for gigabytes or hours, in more ways than any estimate foresees. A process can
be watched and ended, and meanwhile the coordinator answers others.
"""
