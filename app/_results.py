"""The analysis's results, each joined to the page that shows it."""

from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from pydantic import BaseModel

from unitrace._pages import _groups, _idle, _modules, _ops, _steps, _summary
from unitrace._render._document import Document, Paragraph
from unitrace.core import _groups as groups
from unitrace.core import _idle as idle
from unitrace.core import _modules as modules
from unitrace.core import _ops as ops
from unitrace.core import _step_table as steps
from unitrace.core import _summary as summary
from unitrace.core._results import Result

if TYPE_CHECKING:
    from unitrace.core._results import Caveat

S = TypeVar("S", bound="Shown")


class Shown(Result):
    """A result that prints as the command's text, and shows as tables in a notebook."""

    _layout: ClassVar[Any]
    """The module whose `page` lays it out."""

    @classmethod
    def _of(cls: type[S], result: BaseModel) -> S:
        return cls.model_construct(**dict(result))

    def _page(self, top: int | None = None) -> Document:
        page: Document = self._layout.page(self, top)
        return page

    def _page_with_warnings(self, top: int | None = None) -> Document:
        warnings: list[Caveat] = getattr(self, "warnings", [])
        return [*self._page(top), *(Paragraph(f"Warning: {warning.message}") for warning in warnings)]

    def __str__(self) -> str:
        from unitrace._render._text import as_text

        return as_text(self._page_with_warnings())

    def _repr_html_(self) -> str:
        from unitrace._render._html import as_html

        return as_html(self._page_with_warnings())


class Summary(Shown, summary.Summary):
    _layout: ClassVar[Any] = _summary


class StepTable(Shown, steps.StepTable):
    _layout: ClassVar[Any] = _steps


class IdleTable(Shown, idle.IdleTable):
    _layout: ClassVar[Any] = _idle


class OpTable(Shown, ops.OpTable):
    _layout: ClassVar[Any] = _ops


class ModuleTable(Shown, modules.ModuleTable):
    _layout: ClassVar[Any] = _modules


class GroupTable(Shown, groups.GroupTable):
    _layout: ClassVar[Any] = _groups
