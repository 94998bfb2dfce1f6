"""Do lines about fisheries differ from lines about agriculture?

    python examples/topics.py LINES.txt[.gz]

The file holds a document on each line. Keywords sort the lines into topics and are then removed,
so the test has to find the difference in the words that are left.
"""

import argparse
import gzip
import re
from pathlib import Path

import numpy as np

import kernscope as ks

FISHERIES = re.compile(r"\b\w*fish\w*", re.IGNORECASE)
AGRICULTURE = re.compile(r"\b(?:farm|agri)\w*", re.IGNORECASE)


def topics(path: Path) -> tuple[list[str], list[str]]:
    """The distinct lines that mention just one of the topics, without their keywords."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        lines = list(dict.fromkeys(line.strip() for line in file))

    def about(topic: re.Pattern, other: re.Pattern) -> list[str]:
        found = (line for line in lines if topic.search(line) and not other.search(line))
        return [" ".join(topic.sub("", line).split()) for line in found]

    return about(FISHERIES, AGRICULTURE), about(AGRICULTURE, FISHERIES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("lines", type=Path)
    fisheries, agriculture = topics(parser.parse_args().lines)
    result = ks.two_sample(fisheries, agriculture, rng=0)
    print(result)

    print("\nWords that differ most:", ", ".join(row.name for row in result.columns()[:10]))
    for name, lines, sign in [("fisheries", fisheries, 1), ("agriculture", agriculture, -1)]:
        print(f"\nMost typical of {name}:")
        for row in np.argsort(sign * result.witness(lines))[:3]:
            print("  ", lines[row])

    mixed = np.random.default_rng(0).permutation(fisheries + agriculture)
    print(f"\nRandom halves: p = {ks.two_sample(mixed[::2], mixed[1::2], rng=0).pvalue:.3g}")


if __name__ == "__main__":
    main()
