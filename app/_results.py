"""The analysis's results, each joined to the page that shows it."""

from typing import Any, ClassVar

from unitrace._pages import _groups, _idle, _kernels, _memory, _modules, _ops, _path, _shapes, _steps, _summary
from unitrace._shown import Shown
from unitrace.core import _groups as groups
from unitrace.core import _idle as idle
from unitrace.core import _kernels as kernels
from unitrace.core import _memory as memory
from unitrace.core import _modules as modules
from unitrace.core import _ops as ops
from unitrace.core import _path as path
from unitrace.core import _step_table as steps
from unitrace.core import _summary as summary
from unitrace.core._efficiency import _shapes as shapes


class Summary(Shown, summary.Summary):
    _layout: ClassVar[Any] = _summary


class StepTable(Shown, steps.StepTable):
    _layout: ClassVar[Any] = _steps


class IdleTable(Shown, idle.IdleTable):
    _layout: ClassVar[Any] = _idle


class OpTable(Shown, ops.OpTable):
    _layout: ClassVar[Any] = _ops


class ShapeTable(OpTable, shapes.ShapeTable):
    _layout: ClassVar[Any] = _shapes


class ModuleTable(Shown, modules.ModuleTable):
    _layout: ClassVar[Any] = _modules


class GroupTable(Shown, groups.GroupTable):
    _layout: ClassVar[Any] = _groups


class KernelTable(Shown, kernels.KernelTable):
    _layout: ClassVar[Any] = _kernels


class MemoryTable(Shown, memory.MemoryTable):
    _layout: ClassVar[Any] = _memory


class PathTable(Shown, path.PathTable):
    _layout: ClassVar[Any] = _path
