"""Runs every experiment of the paper through `pellucid evaluate`, and draws the results."""

import argparse
import datetime
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from .evaluation import Evaluation
from .figures import figures
from .plan import evaluations
from .tables import tables


def _parse() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="python -m pellucid.paper",
        description="Tables 1 to 3 and Figures 1 to 5 of arXiv 2608.15144. The same command resumes.",
        epilog="Other options, such as --prior, --device, --lpips and --blur-scale, go to pellucid evaluate.",
        usage="%(prog)s FOLDER -o OUT [options]",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("-o", "--output", metavar="OUT", type=Path, required=True, help="the folder for all results")
    add("--size", default="256", help="the side to which images are brought (default 256)")
    add("--limit", type=int, default=100, help="how many images the tables take (default 100)")
    add("--curve-limit", type=int, default=30, help="how many Figures 2 and 3 take (default 30)")
    add("--settings", choices=("ffhq", "imagenet"), default="ffhq", help="whose published settings to use")
    add("--launcher", type=shlex.split, default=[], help='put before each command, such as "mpirun -n 8"')
    add("--program", default=os.environ.get("PELLUCID_PROGRAM", "pellucid"), help="the pellucid program")
    add("--dry-run", action="store_true", help="only say how long it will take")
    add("--draw-only", action="store_true", help="only draw what OUT already holds; needs no FOLDER")
    args, rest = parser.parse_known_args()
    if not args.draw_only and not shutil.which(args.program):
        parser.error(f"there is no program '{args.program}'; name it with --program, such as build/pellucid")
    return args, rest


def _announce(commands: list[list[str]]) -> None:
    parts = [json.loads(subprocess.check_output([*command, "--dry-run"])) for command in commands]
    trials, calls, seconds = (sum(part[key] for part in parts) for key in ("trials", "calls", "seconds"))
    time = datetime.timedelta(seconds=round(seconds))
    print(f"{trials} trials with {calls} calls of the prior will take about {time} in one process.", flush=True)


def _draw(folder: Path, data_set: str) -> None:
    results = Evaluation(folder)
    (folder / "tables.md").write_text(tables(results, data_set), encoding="utf-8")
    for number, figure in enumerate(figures(results, data_set), start=1):
        figure.savefig(folder / f"figure{number}.png", dpi=200)
    print(f"Wrote tables.md and figure1.png to figure5.png in {folder}.")


def main() -> int:
    args, rest = _parse()
    start = [args.program, "evaluate", *rest, "--preset=paper", f"--output={args.output}", f"--size={args.size}"]
    commands = [start + words for words in evaluations(args.settings, args.limit, args.curve_limit)]
    try:
        statuses = []
        if not args.draw_only:
            _announce(commands)
            if args.dry_run:
                return 0
            statuses = [subprocess.call(args.launcher + command) for command in commands]
        _draw(args.output, args.settings)
    except subprocess.CalledProcessError as failure:  # The program has said why.
        return failure.returncode
    except (OSError, ValueError) as error:
        print(f"pellucid.paper: {error}", file=sys.stderr)
        return 1
    return 1 if any(statuses) else 0


if __name__ == "__main__":
    sys.exit(main())
