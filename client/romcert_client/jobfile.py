"""A job file as `romcert learn` takes it: its options, and the file that its model goes to."""

from pathlib import Path

from romcert import jobfile


class JobFile(jobfile.JobFile):
    def target(self, path: Path) -> Path:
        """Its `output`, or else a file beside it. `path` is the job file's own."""
        return path.parent / self.output if self.output else path.with_suffix(".npz")
