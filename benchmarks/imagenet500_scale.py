"""examples/imagenet-500.toml on generated features of the real size: scale, not accuracy.

    python -m benchmarks.imagenet500_scale [--images 1281167]

The class ids are the real 1,500. The features are noise around a made-up mean per class, in the
protocol's .h5 layout. Their 10 GB go to the temporary folder, and are removed afterwards.
"""

import json
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np

from benchmarks.measure import DATA, parser_for, tagvec
from pipeline.classes.imagenet500 import read_protocol

CONFIG = Path(__file__).parent.parent / "examples/imagenet-500.toml"
WIDTH = 2048
MAX_MEGABYTES, MAX_SECONDS = 4000, 120


def write_h5(path: Path, sizes: Mapping[str, int]) -> None:
    rng = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        for class_id, size in sizes.items():
            mean = np.random.default_rng(int(class_id[1:])).random(WIDTH, np.float32)
            file[f"images/{class_id}"] = mean + rng.random((size, WIDTH), np.float32)
            file[f"idx/{class_id}"] = np.arange(size)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--images", type=int, default=1_281_167)
    arguments = parser.parse_args()
    classes = read_protocol(DATA / "goz")
    seen = [entry.id for entry in classes if entry.split != "unseen"]
    shares = np.array_split(np.arange(arguments.images), len(seen))
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copy(CONFIG, folder)
        shutil.copytree(DATA / "goz", folder / "imagenet-500")
        shutil.copy(DATA / "vectors/general-300d.vec.gz", folder / "crawl-300d-2M.vec.gz")
        config = folder / CONFIG.name
        config.write_text(config.read_text().replace("2M.vec", "2M.vec.gz"))
        write_h5(folder / "train.h5", dict(zip(seen, map(len, shares), strict=True)))
        write_h5(folder / "test.h5", {c.id: 100 if c.split == "unseen" else 50 for c in classes})
        cost = tagvec(folder, "run", config, "--json", f"--threads={arguments.threads}")
        results = json.loads((folder / "stdout").read_text())
        scored = [each for each in results["stages"] if each["stage"].endswith("ridge-s2v")]
        manifests = [folder / each["path"] / "manifest.json" for each in scored]
        slowest = max(json.loads(path.read_text())["seconds"] for path in manifests)

    assert {(s["unseen_classes"], s["test_images"]) for s in results["scores"]} == {(500, 50_000)}
    print(f"{arguments.images:,} training images; the whole run: {cost} (limit {MAX_MEGABYTES:,})")
    print(f"ridge-s2v with its search: {slowest:.0f} s at most (limit {MAX_SECONDS})")
    sys.exit(cost.megabytes > MAX_MEGABYTES or slowest > MAX_SECONDS)


if __name__ == "__main__":
    main()
