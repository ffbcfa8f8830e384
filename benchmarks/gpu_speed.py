"""`tagvec train --device cuda` against the kernels: time, last loss and quality.

Each is the whole command on the Flickr sample, with quality as in `training_speed`.
`--device torch-cpu` runs the GPU's code without one, which checks its quality but not its speed.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import parser_for, sample_pairs, tagvec
from benchmarks.training_speed import PEERS
from benchmarks.vector_quality import DATASETS, image_scores
from pipeline.results import format_table


def main() -> None:
    """Print a row for each model on the chosen device and on the CPU."""
    parser = parser_for(__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--models", nargs="+", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--epochs", type=int, default=25)
    parser.add_argument("--dim", type=int, default=300)
    arguments = parser.parse_args()
    flags = [
        f"--epochs={arguments.epochs}",
        f"--dim={arguments.dim}",
        f"--threads={arguments.threads}",
    ]

    table = [["model", "device", "seconds", "loss", *DATASETS]]
    with TemporaryDirectory() as scratch:
        home = Path(scratch)
        pairs = sample_pairs(home)
        for model in arguments.models:
            command = "train", pairs, "--model", model, *flags, "--out=vectors"
            tagvec(home, *command, "--epochs=1", "--dim=1")  # compiles the kernels
            for device in (arguments.device, "cpu"):
                seconds = tagvec(home, *command, "--device", device).seconds
                facts = json.loads((home / "vectors/manifest.json").read_text())["facts"]
                scores = image_scores(home / "vectors", home / "store")
                cells = [f"{score:.1f}" for score in scores]
                loss = facts["losses"][-1]
                table.append([model, device, f"{seconds:.1f}", f"{loss:.4g}", *cells])
    print(format_table(table))


if __name__ == "__main__":
    main()
