"""The findings that someone has looked at and found to be fine. It is the one record that goes through review."""

import re

from gcontext.access.records import Records

DISMISSALS = Records("dismissed", lambda record: str(record["why"]))
_PATH = re.compile(rf"{re.escape(DISMISSALS.folder)}/[0-9a-f]{{12}}\.json")


def is_dismissal(path: str) -> bool:
    return _PATH.fullmatch(path) is not None
