"""Time `unitrace ranks` on jobs of more and more ranks, each made of copies of a two-rank job with a straggler."""

import argparse
import gzip
import json
import re
import sys
from pathlib import Path

from inputs import FOLDER, ROOT, UNITRACE
from measure import median_of
from speed import figures, heading, row

SOURCE = ROOT / "examples" / "ddp_straggler"


def job(source, size):
    """A directory in which the last rank is the source's straggler, and every other one is its peer."""
    found = json.loads(median_of([UNITRACE, "ranks", source, "--format", "json"], 1).stdout)["rows"]
    texts = {each["straggler"]: gzip.decompress(Path(each["source"]).read_bytes()) for each in found}
    folder = FOLDER / f"{source.name}_{size}"
    folder.mkdir(parents=True, exist_ok=True)
    for rank in range(size):
        if not (path := folder / f"rank{rank}.json.gz").exists():
            text = re.sub(rb'"rank": ?\d+', b'"rank": %d' % rank, texts[rank == size - 1], count=1)
            text = re.sub(rb'"world_size": ?\d+', b'"world_size": %d' % size, text, count=1)
            path.write_bytes(gzip.compress(text, 1))
    return folder, len(texts[False])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, default=SOURCE, help="gzipped Kineto traces of a job with a straggler")
    parser.add_argument("--sizes", type=int, nargs="+", default=[16, 64, 256, 1024])
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    heading("Ranks", "JSON in each", "Time", "Memory", "Time for each rank")
    for size in given.sizes:
        folder, each_bytes = job(given.source.resolve(), size)
        measured = median_of([UNITRACE, "ranks", folder, "--jobs", "2", "--format", "json"], given.runs)
        if (named := json.loads(measured.stdout)["straggler"]) != size - 1:
            sys.exit(f"{folder}: the straggler is rank {size - 1}, but {named} was named")
        row(f"{size:,}", f"{each_bytes / 1e6:.1f} MB", *figures(measured), f"{measured.wall_s / size * 1000:.0f} ms")


if __name__ == "__main__":
    main()
