"""Warnings: how two sides differ in more than their speed, and what could not be checked."""

from collections.abc import Iterator, Sequence

from unitrace.core import _words as words
from unitrace.core._compare._pairs import Pair, Party, direction
from unitrace.core._compare._profile import STEP
from unitrace.core._results import Caveat

_KINDS_NAMED = 4
_NOTABLE_SHARE = 0.01  # of a step: the shapes of a smaller operator get no warning
_WINDOWS = {
    "steady": "steady steps",
    "steps": "all whole steps",
    "selection": "a selection",
    "trace": "the whole trace",
}

Found = Iterator[tuple[str, str]]


def likeness_caveats(pairs: Sequence[Pair]) -> list[Caveat]:
    """For the pairs of one side with the base."""
    main = pairs[0]
    checks = (_hardware(main), _recording(main), _windows(main), _kinds(pairs), _shapes(main), _estimates(main))
    return [Caveat(code=code, message=message) for check in checks for code, message in check]


def _place(party: Party) -> str:
    setting = party.runs.setting
    if setting.device is None:
        return "the CPU" if setting.basis == "host" else "a device whose work was not recorded"
    return setting.device if setting.devices == 1 else f"{setting.devices} x {setting.device}"


def _hardware(pair: Pair) -> Found:
    base, other = pair.parties
    one, two = base.runs.setting, other.runs.setting
    places = f"{base.name} ran on {_place(base)} and {other.name} on {_place(other)}."
    if pair.is_lopsided:
        yield "device_work_unknown", f"{places} Only their step times can be compared."
    elif one.basis != two.basis:
        times = "Phases, families and operators set device time on one side against CPU time on the other."
        yield "different_devices", f"{places} {times}"
    elif _place(base) != _place(other):
        several = " Times are those of one device a side." * (max(one.devices, two.devices) > 1)
        yield "different_devices", places + several
    if (sizes := (one.world_size or 1, two.world_size or 1))[0] != sizes[1]:
        ranks = [words.count(size, "rank") for size in sizes]
        yield "different_world_sizes", f"The job has {ranks[0]} in {base.name} and {ranks[1]} in {other.name}."


def _recording(pair: Pair) -> Found:
    one, two = (party.runs.setting for party in pair.parties)
    if pair.same_framework and one.version and two.version and one.version != two.version:
        framework = words.framework_name(one.framework)
        message = f"{pair.base.name} used {framework} {one.version} and {pair.other.name} used {two.version}."
        yield "different_versions", message
    if one.has_frames != two.has_frames:
        with_stacks, without = pair.parties if one.has_frames else pair.parties[::-1]
        message = (
            f"{with_stacks.name} was recorded with Python stacks and {without.name} without. Recording them slows the "
            "host, and shows as Python code what would otherwise go unrecorded. Record both the same way."
        )
        yield "different_stack_recording", message


def _windows(pair: Pair) -> Found:
    base, other = pair.parties
    one, two = (_WINDOWS[party.runs.setting.window] for party in pair.parties)
    if one != two:
        yield "different_windows", f"Unlike parts are compared: {one} of {base.name}, and {two} of {other.name}."
    elif pair.has_steps and base.runs.setting.inferred_steps != other.runs.setting.inferred_steps:
        inferred, marked = pair.parties if base.runs.setting.inferred_steps else pair.parties[::-1]
        message = (
            f"The steps of {inferred.name} are inferred from repeating calls, and those of {marked.name} are marked. "
            "`unitrace steps` shows whether they cover the same work."
        )
        yield "different_step_origins", message


def _kinds(pairs: Sequence[Pair]) -> Found:
    main = pairs[0]
    if main.has_steps and main.base.profile.trains != main.other.profile.trains:
        trains, other = main.parties if main.base.profile.trains else main.parties[::-1]
        message = (
            f"{trains.name} shows backward or optimizer work and {other.name} shows none. Either it does not train, "
            "or its trace does not tell the phases apart and all its work counts as forward."
        )
        yield "different_phases", message
    for parties in zip(*(pair.parties for pair in pairs), strict=True):
        compared = {party.profile.name for party in parties}
        left = [
            words.shorten(each.name) or "stepless" for each in parties[0].runs.profiles if each.name not in compared
        ]
        if left:
            named = left[:_KINDS_NAMED] + [f"{len(left) - _KINDS_NAMED} more kinds of"] * (len(left) > _KINDS_NAMED)
            opposite = main.other if parties[0] is main.base else main.base
            message = f"The {words.listing(named)} steps of {parties[0].name} are left out: {opposite.name} has none."
            yield "unmatched_step_kinds", message


def _shapes(pair: Pair) -> Found:
    if pair.is_lopsided:
        return
    if not pair.same_framework:
        message = (
            "Not checked: whether the sides do the same work, as calls and input shapes cannot be matched between "
            "frameworks. Make sure that model, batch size and precision agree."
        )
        yield "work_unchecked", message
    lacking = [party for party in pair.parties if not party.runs.setting.has_shapes]
    for party in lacking if not pair.same_framework else ():
        if not party.runs.how_to_record_shapes:
            yield "shapes_unchecked", f"Not checked: input shapes. {_records_none(party)}"
    if lacking and pair.same_framework:
        names = words.listing([party.name for party in lacking])
        message = (
            f"Not checked: input shapes, which {names} {'lack' if len(lacking) > 1 else 'lacks'}, so a larger batch "
            f"would pass for slower operators. {lacking[0].runs.how_to_record_shapes or _records_none(lacking[0])}"
        )
        yield "shapes_unchecked", message
    yield from _changed_shapes(pair)


def _records_none(party: Party) -> str:
    return f"{words.framework_name(party.runs.setting.framework)} records no shapes."


def _changed_shapes(pair: Pair) -> Found:
    base, other = pair.base.profile, pair.other.profile
    changed = [
        row
        for row in pair.rows_of("operator")
        if row.input_ratio is not None
        and max(row.base_ns, row.other_ns) >= _NOTABLE_SHARE * base.mean_ns(STEP)
        and base.tally((row.kind, row.key)).shapes != other.tally((row.kind, row.key)).shapes
    ]
    if changed:
        row = max(changed, key=lambda row: row.base_ns + row.other_ns)
        ratio = (row.input_ratio or 1) * (row.base_calls or 1) / (row.other_calls or 1)
        size = f", where an average call has {words.figure(ratio)} times as many elements" * bool(direction(1, ratio))
        more = f" and {words.count(len(changed) - 1, 'other operator')}" * (len(changed) > 1)
        message = (
            f"{pair.other.name} has other input shapes or types than {pair.base.name} in "
            f"{words.shorten(row.key)}{size}{',' * bool(size and more)}{more}."
        )
        yield "different_shapes", message


def _estimates(pair: Pair) -> Found:
    for party in pair.parties:
        if party.profile.tally(STEP).estimated_ns:
            message = (
                f"{party.name} timed groups of operators as a whole. Rows that rest on dividing them are estimates, "
                "and so unsure; the step and its categories are measured. Record with bulking off to compare them."
            )
            yield "estimated_groups", message
