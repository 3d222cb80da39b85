from dataclasses import dataclass

from tailrace import Change, Transform


@dataclass
class Config:
    column: str = "email"
    """The column to put in lower case"""


class Lowercase(Transform):
    name, version = "__NAME__", "0.1.0"
    config: Config

    # Return the change, a list of changes, or None to filter it out.
    def row(self, change: Change) -> Change | None:
        for row in change.before, change.after:
            if row and isinstance(text := row.get(self.config.column), str):
                row[self.config.column] = text.lower()
        return change
