"""Each database's migrations, in order. Its version is the number that it has had.

Never edit a released migration: add one.
"""

RECORDS = (
    """
    CREATE TABLE solvers (
        id TEXT PRIMARY KEY, urls TEXT NOT NULL UNIQUE, token TEXT, record TEXT NOT NULL,
        info BLOB NOT NULL
    );
    CREATE TABLE jobs (
        id TEXT PRIMARY KEY, state TEXT NOT NULL, solver TEXT, record TEXT NOT NULL,
        ticket TEXT NOT NULL UNIQUE, claimant TEXT, fruitless INTEGER NOT NULL DEFAULT 0,
        request TEXT UNIQUE, digest TEXT NOT NULL
    );
    CREATE INDEX jobs_by_state ON jobs (state);
    CREATE TABLE models (id TEXT PRIMARY KEY, record TEXT NOT NULL);
    """,
)

ANSWERS = (
    """
    CREATE TABLE answers (
        solver TEXT NOT NULL, key BLOB NOT NULL, job TEXT NOT NULL, private INTEGER NOT NULL,
        size INTEGER NOT NULL, value BLOB NOT NULL, UNIQUE (solver, key)
    );
    CREATE INDEX answers_by_job ON answers (job, private, size);
    """,
)
