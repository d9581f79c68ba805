"""Keep a job's answers, so that a resume is a replay: for the service, and in a folder."""
