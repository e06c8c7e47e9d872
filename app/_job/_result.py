"""The job's result, joined to the pages that show it."""

from typing import Any, ClassVar

from unitrace._pages import _job, _ranks
from unitrace._render._document import Document
from unitrace._shown import Shown
from unitrace.core import _ranks as ranks


class Job(Shown, ranks.Job):
    """It prints as `unitrace ranks` does."""

    _layout: ClassVar[Any] = _ranks

    def _overview(self, top: int | None = None) -> Document:
        """The page of `unitrace summary`, for one that `is_job`."""
        return _job.page(self, top)
