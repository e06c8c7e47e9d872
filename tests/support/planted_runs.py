"""Runs with planted times, for comparisons. Times are microseconds."""

from by_hand import launched, make_trace, op, span, step


def cpu_run(matmul, *, load=0, relu=100, calls=1, rows=None, module=False, **header):
    """A step for each of `matmul`'s times: loading, that time in each of `calls` matmuls, and an activation."""
    spans, now = [], 0
    shapes = {"shapes": ((rows, 8), (8, 8))} if rows else {}
    for each in matmul:
        start = now
        if load:
            spans.append(span("input", "next batch", now, now := now + load))
        model = now
        spans += [op("aten::mm", now + call * each, now + (call + 1) * each, **shapes) for call in range(calls)]
        linear = now = now + calls * each
        spans += [op("aten::relu", now, now := now + relu), step(start, now)]
        if module:
            spans += [span("module", "Net", model, now), span("module", "Linear", model, linear)]
    return make_trace(spans, **header)


def gpu_run(kernel, *, name="gemm", steps=4, **header):
    """Each step spends 100 in an operator, whose kernel then runs for `kernel`."""
    spans = []
    for start in range(0, steps * (100 + kernel), 100 + kernel):
        end = start + 100 + kernel
        spans += [step(start, end), op("aten::mm", start, start + 100)]
        spans += launched(name, (start + 90, start + 100), (start + 100, end))
    return make_trace(spans, **header)


def row(result, kind, key="step"):
    (found,) = [each for each in result.rows if (each.kind, each.key) == (kind, key)]
    return found


def warning(result, code):
    return " ".join(each.message for each in result.warnings if each.code == code)
