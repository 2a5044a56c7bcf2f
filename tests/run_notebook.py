"""Run one notebook in this process, and fail on its first error."""

import argparse
import os
import sys
from pathlib import Path

from execnb.shell import CaptureShell
from fastcore.nbio import read_nb, write_nb


def run(path, show, save):
    os.environ.setdefault("TQDM_DISABLE", "1")
    os.chdir(path.parent)
    sys.path.insert(0, str(path.parent))
    notebook, shell = read_nb(path), CaptureShell(path)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            shell.cell(cell)
            if shell.exc:
                raise RuntimeError(f"{path} failed in this cell:\n{cell.source}") from shell.exc
            for output in cell.outputs if show else ():
                print("".join(output.get("text", "")), end="")
    if save:
        write_nb(notebook, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebook", type=Path)
    parser.add_argument("--print", action="store_true", help="show what the notebook prints")
    parser.add_argument("--save", action="store_true", help="store the outputs in the notebook")
    arguments = parser.parse_args()
    run(arguments.notebook.resolve(), arguments.print, arguments.save)
